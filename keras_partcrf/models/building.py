"""Puts a detector, the CRF and decoding together as a plain, compiled Keras model."""

from dataclasses import replace
from typing import Any

import keras
import numpy as np
from keras import ops

from keras_partcrf.data import Augmentation, PoseSet
from keras_partcrf.errors import InputError
from keras_partcrf.geometry import CROP_MARGIN, Tensor, longer_side, rescale
from keras_partcrf.layers import (
    PCK,
    HeatmapLoss,
    Keypoints,
    MeanFieldPartCRF,
    PositionKernel,
    part_gaussians,
)
from keras_partcrf.models import presets
from keras_partcrf.models.architecture import settings_of
from keras_partcrf.models.cascade import cascade
from keras_partcrf.models.cpm import cpm
from keras_partcrf.models.optimizer import FineTuningAdam
from keras_partcrf.skeleton import Skeleton
from keras_partcrf.spec import CRF, KEYPOINTS, PoseSpec

_SMOOTHING = 0.75
_SIGMA_PER_GAP = 0.55
_MOST_MEASURED = 1000


def joint_sigma(map_size: int) -> float:
    """A joint's standard deviation in cells: 1/32 of the map's side, and at least one cell.

    Args:
        map_size: The side of the heatmaps, in cells.

    Example:
        >>> joint_sigma(64)
        2.0
    """
    return max(map_size / 32, 1.0)


def build(preset: str | presets.Preset, subject: PoseSet | Skeleton, **changes: Any) -> keras.Model:
    """A compiled pose model, ready for `fit`. `training.train` adds the finder.

    Args:
        preset: A name in `PRESETS`, such as "base", "paper" or "cpm", or a `Preset`.
        subject: The training set, from which the CRF's kernels start, or just a skeleton.
        **changes: Any fields of `Preset`.

    Returns:
        A model from [B, size, size, 3] RGB crops of 0 to 255 to a dictionary: heatmaps under
        "stage1" and so on and "crf", and under "keypoints" [B, J, 3] of x, y and score.

    Example:
        >>> model = build("base", labels)  # doctest: +SKIP
        >>> small = build("A1", Skeleton.lsp(), crop_size=64, width=16)
        >>> small.output["keypoints"].shape
        (None, 14, 3)
    """
    skeleton = subject.skeleton if isinstance(subject, PoseSet) else subject
    preset = presets.preset(preset, **changes)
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
        maps[replace(last, name=CRF)] = new_crf(preset)(heatmaps)
        weights.append(weights[-1])

    spec = PoseSpec(skeleton, preset.crop_size, map_size, tuple(maps), joint_sigma(map_size))
    spec = fitted_spec(spec, preset, subject if isinstance(subject, PoseSet) else None)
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
    ending = Keypoints(spec, architecture=settings_of(preset))
    model = assemble(images, {x.name: maps[x] for x in maps}, ending, losses, optimizer)
    if isinstance(subject, PoseSet):
        initialize_crf(model, subject, preset.augmentation)
    return model


def fitted_spec(
    spec: PoseSpec, architecture: presets.Architecture, poses: PoseSet | None
) -> PoseSpec:
    """`spec`, with the settings that change a model's crops and targets but none of its layers."""
    fine = architecture.fine_joints
    return replace(
        spec,
        box_mask=architecture.box_mask,
        smoothing=_SMOOTHING * fine,
        sigma_shares=_sigma_shares(poses, spec) if fine and poses else (),
        fast_size=architecture.fast_size * (architecture.fast_size < architecture.crop_size),
    )


def _sigma_shares(poses: PoseSet, spec: PoseSpec) -> tuple[float, ...]:
    """Narrows each joint's Gaussian to a share of its usual distance from the nearest other."""
    rows = poses.take(slice(None, None, -(-len(poses) // _MOST_MEASURED)))
    cells = rows.keypoints * (spec.map_size / CROP_MARGIN / longer_side(rows.boxes[:, None, 2:]))
    gaps = np.ma.masked_invalid(np.linalg.norm(cells[:, None] - cells[:, :, None], axis=-1))
    usual = np.ma.median(gaps, axis=0).filled(np.inf) + np.diag([np.inf] * gaps.shape[1])
    shares = np.clip(_SIGMA_PER_GAP * usual.min(axis=1) / spec.sigma, 0.5, 1.0)
    return tuple(shares.round(2).tolist())


def new_crf(preset: presets.Architecture) -> MeanFieldPartCRF:
    if preset.crf == "spectral":
        return MeanFieldPartCRF(preset.crf_iterations, name=CRF)
    papers = PositionKernel(components=1, filtering="lattice", trainable_shape=False)
    return MeanFieldPartCRF(preset.crf_iterations, [papers], "full", beliefs="sigmoid", name=CRF)


def assemble(
    images: Tensor,
    maps: dict[str, Tensor],
    ending: Keypoints,
    losses: dict[str, keras.losses.Loss] | None,
    optimizer: keras.Optimizer | None,
) -> keras.Model:
    """The compiled model with the outputs that the spec of `ending` names."""
    spec = ending.spec
    names = [output.name for output in spec.outputs]
    outputs = {name: maps[name] for name in names} | {KEYPOINTS: ending(maps[names[-1]])}
    model = keras.Model(images, outputs, name="pose_model")
    if losses and optimizer:
        model.compile(
            optimizer,
            loss={name: losses[name] for name in names},
            metrics={KEYPOINTS: PCK.for_skeleton(spec.skeleton, spec.crop_size)},
        )
    return model


def crf_of(model: keras.Model) -> MeanFieldPartCRF | None:
    """The model's last CRF, if it has any.

    Args:
        model: Any Keras model.

    Example:
        >>> crf_of(model).iterations
        3
    """
    return next(reversed(crfs_of(model)), None)


def crfs_of(model: keras.Model) -> list[MeanFieldPartCRF]:
    """Every `MeanFieldPartCRF` of a model, also inside nested models and layers.

    Args:
        model: Any Keras model.

    Example:
        >>> [crf.name for crf in crfs_of(model)]
        ['crf']
    """
    return [layer for layer in all_layers(model) if isinstance(layer, MeanFieldPartCRF)]


def all_layers(model: keras.Model) -> list[keras.Layer]:
    # Keras has no public way into a layer.
    return [inner for layer in model.layers for inner in layer._flatten_layers()]


def needs_op(model: keras.Model) -> bool:
    """Whether the model runs only where the compiled op is.

    Args:
        model: Any Keras model.

    Example:
        >>> needs_op(model)
        False
    """
    return any(getattr(layer, "uses_op", False) for layer in all_layers(model))


def initialize_crf(model: keras.Model, poses: PoseSet, augmentation: Augmentation) -> None:
    """Fits the CRF's kernels to the displacements between parts in augmented training crops."""
    if (crf := crf_of(model)) and crf.name == CRF:
        from keras_partcrf.pipeline.batches import sample_keypoints

        spec = PoseSpec.of(model)
        joints = np.asarray(sample_keypoints(poses, spec, augmentation, 2000))
        cells = rescale(joints, spec.map_size / spec.crop_size)
        parts = part_gaussians(cells, spec.skeleton, spec.outputs[-1].kinds, spec.sigma)
        in_view = ops.all(ops.abs(parts.centres - spec.map_size / 2) < spec.map_size / 2, axis=-1)
        usable = ops.logical_and(parts.labelled, in_view)[..., None]
        centres = ops.where(usable, parts.centres, float("nan"))
        crf.initialize_from(ops.convert_to_numpy(centres))
