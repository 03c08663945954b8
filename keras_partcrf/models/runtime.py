"""Runs a Keras pose model for the estimator, on any backend and device."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import keras
from keras import ops

from keras_partcrf.geometry import Tensor
from keras_partcrf.layers import Finder
from keras_partcrf.models.finding import finder_of
from keras_partcrf.spec import KEYPOINTS, PoseSpec

_MOST_AT_ONCE = 32


class KerasRuntime:
    """An `estimator.runtime.Runtime`. On TensorFlow its methods also take a graph's tensors."""

    name = "keras"

    def __init__(self, model: keras.Model) -> None:
        self.model = model
        self.spec = spec = PoseSpec.of(model)
        joints = len(spec.skeleton.joints)

        def pose(crops: Tensor) -> dict[str, Tensor]:
            outputs = model(crops, training=False)
            maps = {stage: outputs[stage][..., :joints] for stage in spec.stages}
            return maps | {KEYPOINTS: outputs[KEYPOINTS]}

        def decode(heatmaps: Tensor) -> dict[str, Tensor]:
            return {KEYPOINTS: model.get_layer(KEYPOINTS).call(heatmaps)}

        self.pose_network = _Network(pose, (spec.crop_size, spec.crop_size, 3))
        self.decoder = _Network(decode, (spec.map_size, spec.map_size, joints))
        self.finder_network = None
        if finder := finder_of(model):
            self.finder_network = _Network(
                lambda views: {"boxes": Finder.boxes(finder(views, training=False))},
                finder.input.shape[1:],
            )

    def find(self, views: Tensor) -> Tensor:
        assert self.finder_network
        return self.finder_network(views, ["boxes"])[0]

    def keypoints(self, crops: Tensor) -> Tensor:
        return self.pose_network(crops, [KEYPOINTS])[0]

    def heatmaps(self, crops: Tensor, stages: Sequence[str]) -> list[Tensor]:
        return self.pose_network(crops, stages)

    def decode(self, heatmaps: Tensor) -> Tensor:
        return self.decoder(heatmaps, [KEYPOINTS])[0]


class _Network:
    """A function of a batch of one shape, compiled once for all its callers."""

    def __init__(self, function: Callable[[Tensor], dict[str, Tensor]], shape: Sequence[int]):
        self.function, self.shape = function, tuple(shape)

    @functools.cached_property
    def compiled(self) -> Any:
        if keras.backend.backend() != "tensorflow":
            return self.function
        import tensorflow as tf

        return tf.function(
            self.function,
            input_signature=[tf.TensorSpec((None, *self.shape))],
            experimental_attributes={"_noinline": True},
            autograph=False,
        )

    def __call__(self, batch: Tensor, names: Sequence[str]) -> list[Tensor]:
        if ops.is_tensor(batch):
            outputs = self.compiled(batch)
            return [outputs[name] for name in names]
        starts = range(0, max(len(batch), 1), _MOST_AT_ONCE)
        pieces = (ops.convert_to_tensor(batch[i : i + _MOST_AT_ONCE], "float32") for i in starts)
        columns = zip(*(self(piece, names) for piece in pieces), strict=True)
        return [ops.convert_to_numpy(ops.concatenate(list(column))) for column in columns]
