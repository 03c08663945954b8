"""Puts a detector, the CRF and decoding together as a plain, compiled Keras model."""

from dataclasses import replace
from typing import Any

import keras
from keras import ops

from keras_partcrf.data import Augmentation, PoseSet
from keras_partcrf.errors import InputError
from keras_partcrf.geometry import Tensor, rescale
from keras_partcrf.layers import (
    PCK,
    HeatmapLoss,
    Keypoints,
    MeanFieldPartCRF,
    PositionKernel,
    part_gaussians,
)
from keras_partcrf.models import presets
from keras_partcrf.models.cascade import cascade
from keras_partcrf.models.cpm import cpm
from keras_partcrf.models.optimizer import FineTuningAdam
from keras_partcrf.skeleton import Skeleton
from keras_partcrf.spec import CRF, KEYPOINTS, PoseSpec


def joint_sigma(map_size: int) -> float:
    """A joint's standard deviation in cells: 1/32 of the map's side, and at least one cell."""
    return max(map_size / 32, 1.0)


def build(preset: str | presets.Preset, subject: PoseSet | Skeleton, **changes: Any) -> keras.Model:
    """A compiled pose model, ready for `fit`.

    Args:
        preset: A name in `PRESETS`, such as "base", "paper" or "cpm", or a `Preset`.
        subject: The training set, from which the CRF's kernels start, or just a skeleton.
        **changes: Any fields of `Preset`.

    Returns:
        A model from [B, size, size, 3] RGB crops of 0 to 255 to a dictionary: heatmaps under
        "stage1" and so on and "crf", and under "keypoints" [B, J, 3] of x, y and score.
    """
    skeleton = subject.skeleton if isinstance(subject, PoseSet) else subject
    whole_pictures = isinstance(subject, PoseSet) and subject.whole_pictures
    preset = presets.preset(preset, whole_pictures, **changes)
    if "R" in preset.stages and not skeleton.limbs:
        raise InputError("A stage of rigid parts alone needs a skeleton with limbs")

    images = keras.Input((preset.crop_size, preset.crop_size, 3), name="images")
    detector = cpm if preset.trunk == presets.CPM_TRUNK else cascade
    maps = detector(images, skeleton, preset)
    # A trunk's own map comes first, and has no joints to weigh.
    weights = [1.0, *preset.joint_weights][-len(maps) :]
    last, heatmaps = list(maps.items())[-1]
    map_size = heatmaps.shape[1]
    if preset.crf != "none" and heatmaps.shape[-1] > 1:
        maps[replace(last, name=CRF)] = _crf(preset)(heatmaps)
        weights.append(weights[-1])

    sigma = joint_sigma(map_size)
    spec = PoseSpec(skeleton, preset.crop_size, map_size, tuple(maps), sigma, whole_pictures)
    losses = {
        output.name: HeatmapLoss(preset.error, len(skeleton.joints) * ("J" in output.kinds), weight)
        for output, weight in zip(maps, weights, strict=True)
    }
    optimizer = FineTuningAdam(
        preset.trunk_rate,
        preset.warmup_steps,
        learning_rate=preset.learning_rate,
        beta_2=preset.beta_2,
    )
    model = assemble(images, {x.name: maps[x] for x in maps}, spec, losses, optimizer)
    if isinstance(subject, PoseSet):
        initialize_crf(model, subject, preset.augmentation)
    return model


def _crf(preset: presets.Preset) -> MeanFieldPartCRF:
    if preset.crf == "spectral":
        return MeanFieldPartCRF(preset.crf_iterations, name=CRF)
    papers = PositionKernel(components=1, filtering="lattice", trainable_shape=False)
    return MeanFieldPartCRF(preset.crf_iterations, [papers], name=CRF)


def assemble(
    images: Tensor,
    maps: dict[str, Tensor],
    spec: PoseSpec,
    losses: dict[str, keras.losses.Loss],
    optimizer: keras.Optimizer,
) -> keras.Model:
    """The compiled model with the outputs that `spec` names."""
    names = [output.name for output in spec.outputs]
    outputs = {name: maps[name] for name in names} | {KEYPOINTS: Keypoints(spec)(maps[names[-1]])}
    model = keras.Model(images, outputs, name="pose_model")
    model.compile(
        optimizer,
        loss={name: losses[name] for name in names},
        metrics={KEYPOINTS: PCK(spec.skeleton.torso)},
    )
    return model


def crf_of(model: keras.Model) -> MeanFieldPartCRF | None:
    return next((layer for layer in model.layers if isinstance(layer, MeanFieldPartCRF)), None)


def needs_op(model: keras.Model) -> bool:
    """Whether the model runs only where the compiled op is."""
    return any(isinstance(layer, MeanFieldPartCRF) and layer.uses_op for layer in model.layers)


def initialize_crf(model: keras.Model, poses: PoseSet, augmentation: Augmentation) -> None:
    """Fits the CRF's kernels to the displacements between parts in augmented training crops."""
    if crf := crf_of(model):
        from keras_partcrf.pipeline.batches import sample_keypoints

        spec = PoseSpec.of(model)
        joints = sample_keypoints(poses, spec, augmentation, 2000)
        cells = rescale(joints, spec.map_size / spec.crop_size)
        parts = part_gaussians(cells, spec.skeleton, spec.outputs[-1].kinds, spec.sigma)
        in_view = ops.all(ops.abs(parts.centres - spec.map_size / 2) < spec.map_size / 2, axis=-1)
        usable = ops.logical_and(parts.labelled, in_view)[..., None]
        centres = ops.where(usable, parts.centres, float("nan"))
        crf.initialize_from(ops.convert_to_numpy(centres))
