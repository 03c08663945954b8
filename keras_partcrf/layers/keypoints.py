from typing import Any, Self

import keras
from keras import ops

from keras_partcrf.errors import InputError
from keras_partcrf.geometry import Tensor, rescale
from keras_partcrf.layers.decoding import decode_heatmaps
from keras_partcrf.spec import KEYPOINTS, PoseSpec

FORMAT_VERSION = 1


@keras.saving.register_keras_serializable(package="keras_partcrf")
class Keypoints(keras.layers.Layer):
    """Ends a pose model: decodes its joints, and carries its `PoseSpec` into the saved file.

    Args:
        spec: The skeleton and the sizes of the crop and of the maps.

    Call shapes: heatmaps [B, H, W, P], joints first, to [B, J, 3]: x and y in the crop's pixels,
    and a score.
    """

    def __init__(self, spec: PoseSpec, name: str = KEYPOINTS, **kwargs: Any) -> None:
        super().__init__(name=name, autocast=False, **kwargs)
        self.spec = spec

    def call(self, heatmaps: Tensor) -> Tensor:
        points, scores = decode_heatmaps(heatmaps[..., : len(self.spec.skeleton.joints)])
        points = rescale(points, self.spec.crop_size / heatmaps.shape[1])
        return ops.concatenate([points, scores[..., None]], axis=-1)

    def compute_output_spec(self, heatmaps: Tensor) -> keras.KerasTensor:
        return keras.KerasTensor((heatmaps.shape[0], len(self.spec.skeleton.joints), 3), "float32")

    def get_config(self) -> dict[str, Any]:
        own = {"spec": self.spec.get_config(), "format_version": FORMAT_VERSION}
        return super().get_config() | own

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        config = dict(config)
        if (version := config.pop("format_version")) > FORMAT_VERSION:
            raise InputError(f"The model has format {version}: upgrade keras_partcrf to open it")
        return cls(PoseSpec.from_config(config.pop("spec")), **config)
