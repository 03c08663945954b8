"""What each step of a run trains: crops of one or two sizes, and the finder's views."""

from dataclasses import dataclass, replace
from typing import Any

import keras
import tensorflow as tf

from keras_partcrf import models
from keras_partcrf.data import PoseSet
from keras_partcrf.errors import InputError
from keras_partcrf.layers import PCK, FinderLoss
from keras_partcrf.pipeline.batches import stream
from keras_partcrf.pipeline.scenes import Scenes
from keras_partcrf.pipeline.views import view_stream
from keras_partcrf.spec import CRF, FINDER, KEYPOINTS, PoseSpec

_FAST = "fast_"
_FAST_SHARE = 0.4  # As many crops of the second size, over `batch_size`.
_FAST_WEIGHT = 0.7


@dataclass(frozen=True)
class Phase:
    """A stretch of a run. Its networks share the weights of the run's model.

    Attributes:
        until: The share of the budget at which it ends.
        schedule: The shares between which the learning rate falls to 0.
        poser: The pose model that it trains and validates.
        fast: The same on the second crop size, if there is one.
        finder: The finder's network, if there is one.
        crf_alone: Whether the CRF alone is trained, on the heatmaps of a finished detector.
    """

    until: float
    schedule: tuple[float, float]
    poser: keras.Model
    fast: keras.Model | None = None
    finder: keras.Model | None = None
    crf_alone: bool = False

    def decayed(self, share: float) -> float:
        """How far the learning rate has fallen at this share of the budget, from 0 to 1."""
        start, end = self.schedule
        return min(max((share - start) / (end - start), 0.0), 1.0)

    def joined(self) -> keras.Model:
        """One compiled model that takes a step of them all."""
        spec = PoseSpec.of(self.poser)
        metrics = {KEYPOINTS: PCK.for_skeleton(spec.skeleton, spec.crop_size)}
        if self.crf_alone:
            model = _CRFAlone(self.poser)
            model.compile(self.poser.optimizer, {CRF: self.poser.loss[CRF]}, metrics=metrics)
            return model
        inputs, outputs = [self.poser.input], dict(self.poser.output)
        losses, weights = dict(self.poser.loss), dict.fromkeys(self.poser.loss, 1.0)
        if self.fast:
            inputs.append(self.fast.input)
            for name, loss in self.fast.loss.items():
                outputs[_FAST + name], losses[_FAST + name] = self.fast.output[name], loss
                weights[_FAST + name] = _FAST_WEIGHT
        if self.finder:
            inputs.append(self.finder.input)
            outputs[FINDER] = self.finder.output
            losses[FINDER], weights[FINDER] = FinderLoss(), 1.0
        model = keras.Model(tuple(inputs), outputs)
        model.compile(self.poser.optimizer, losses, weights, metrics)
        return model

    def batches(
        self,
        poses: PoseSet,
        scenes: Scenes | None,
        recipe: models.Preset,
        seed: int,
        first_step: int,
        context: tf.distribute.InputContext,
    ) -> tf.data.Dataset:
        """A worker's share of the batches for `joined`. It reads and decodes no others."""
        devices, workers = context.num_replicas_in_sync, context.num_input_pipelines
        place = first_step * devices // workers, (context.input_pipeline_id, workers)

        def each(count: float) -> int:
            return max(1, round(count / devices))

        ranges, size = recipe.augmentation, recipe.batch_size
        sampling = *place, scenes, recipe.set_weights
        streams = {"crops": stream(poses, self.poser, each(size), ranges, seed, *sampling)}
        if self.fast:
            count = each(size * _FAST_SHARE)
            streams["fast"] = stream(poses, self.fast, count, ranges, seed + 1, *sampling)
        if self.finder and scenes:
            sizes = self.finder.input.shape[1], self.finder.output.shape[1]
            mirrors = ranges.mirror and bool(poses.skeleton.symmetries)
            ranges, count = replace(ranges, mirror=mirrors), each(recipe.view_batch_size)
            streams["views"] = view_stream(scenes, *sizes, count, ranges, seed + 2, *place)
        if self.crf_alone:
            return streams["crops"].map(
                lambda x, y: (x, {name: y[name] for name in (CRF, KEYPOINTS)})
            )
        return tf.data.Dataset.zip(streams).map(_regrouped)


class _CRFAlone(keras.Model):
    """With no way back through the detector, a step is traced in seconds and costs a third."""

    def __init__(self, poser: keras.Model) -> None:
        super().__init__(name="crf_alone")
        self.crf, self.ending = poser.get_layer(CRF), poser.get_layer(KEYPOINTS)
        self.detector = keras.Model(poser.input, poser.output[PoseSpec.of(poser).stages[-2]])
        self.built = True

    @property
    def trainable_weights(self) -> list[keras.Variable]:
        return self.crf.trainable_weights

    def call(self, crops: Any, training: bool | None = None) -> dict[str, Any]:
        maps = self.crf(tf.stop_gradient(self.detector(crops, training=False)), training=training)
        return {CRF: maps, KEYPOINTS: self.ending(maps)}


def _regrouped(pairs: dict[str, Any]) -> tuple[tuple[Any, ...], dict[str, Any]]:
    targets = dict(pairs["crops"][1])
    if "fast" in pairs:
        targets |= {_FAST + k: x for k, x in pairs["fast"][1].items() if k != KEYPOINTS}
    if "views" in pairs:
        targets[FINDER] = pairs["views"][1]
    return tuple(pairs[name][0] for name in ("crops", "fast", "views") if name in pairs), targets


def phases(model: keras.Model, recipe: models.Preset) -> list[Phase]:
    spec, finder = PoseSpec.of(model), models.finder_of(model)
    fast = models.without_crf(model, spec.fast_size) if spec.fast_size else None
    # A CRF that a user has put into a model of their own trains with the rest.
    late_crf = bool(models.architecture_of(model) and spec.stages[-1] == CRF and recipe.crf_start)
    detector_until = recipe.crf_start if late_crf else 1.0
    alone = late_crf and recipe.crf_alone
    schedule, planned = (0.0, detector_until if alone else 1.0), []
    if recipe.coarse_until and recipe.coarse_size < spec.crop_size:
        try:
            coarse = models.without_crf(model, recipe.coarse_size)
        except InputError as error:
            raise InputError(f"Change `coarse_size`, or set `coarse_until` to 0. {error}") from None
        planned.append(
            Phase(min(recipe.coarse_until, detector_until), schedule, coarse, None, finder)
        )
    if late_crf:
        planned.append(Phase(detector_until, schedule, models.without_crf(model), fast, finder))
    if alone:
        return [*planned, Phase(1.0, (detector_until, 1.0), model, crf_alone=True)]
    return [*planned, Phase(1.0, schedule, model, fast, finder)]
