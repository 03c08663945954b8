"""Ground-truth heatmaps from joints (sections 3.1 and 3.2). Everything is in map cells."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from keras import ops

from keras_partcrf.geometry import Tensor, rescale
from keras_partcrf.skeleton import Skeleton
from keras_partcrf.spec import SILHOUETTE

MASKED = -1.0
"""Fills the target map of a part that is not labelled. `HeatmapLoss` skips such maps."""

LIMB_SIGMA_PER_LENGTH = 1 / 3
BODY_SIGMA_PER_EXTENT = 1 / 4
# In joint sigmas: a foreshortened limb or a straight body must still cover a cell.
NARROWEST = 0.7
_RIGHTWARDS = np.array([1, 0], "float32")

Sigma = float | Sequence[float]


class Gaussians(NamedTuple):
    """Oriented Gaussians of peak 1, with shapes [..., P, 2] and, for `labelled`, [..., P]."""

    centres: Tensor
    axes: Tensor
    sigmas: Tensor
    labelled: Tensor


def part_gaussians(keypoints: Tensor, skeleton: Skeleton, kinds: str, sigma: Sigma) -> Gaussians:
    """The Gaussian of each part, from [..., J, 2] joints that are NaN where unlabelled."""
    keypoints = ops.convert_to_tensor(keypoints, "float32")
    labelled = ops.all(ops.isfinite(keypoints), axis=-1)
    points = ops.where(labelled[..., None], keypoints, 0.0)
    ones = ops.ones_like(points)
    sigmas = np.array(sigma, "float32").reshape(-1, 1)
    narrowest = NARROWEST * float(sigmas.max())
    groups = []
    if "J" in kinds:
        groups.append(Gaussians(points, ones * _RIGHTWARDS, ones * sigmas, labelled))
    if "R" in kinds and skeleton.limbs:
        groups.append(_widened(_rigid_parts(points, labelled, skeleton), narrowest))
    if "B" in kinds:
        groups.append(_widened(_body(points, labelled), narrowest))
    part_axis = len(labelled.shape) - 1
    return Gaussians(*(ops.concatenate(list(x), part_axis) for x in zip(*groups, strict=True)))


def _widened(parts: Gaussians, narrowest: float) -> Gaussians:
    return parts._replace(sigmas=ops.maximum(parts.sigmas, narrowest))


def _rigid_parts(points: Tensor, labelled: Tensor, skeleton: Skeleton) -> Gaussians:
    """Section 3.2: centred between two joints, along their line, and kappa times as wide."""
    starts, ends = np.array(skeleton.limb_ends, "int32").T
    start, end = ops.take(points, starts, axis=-2), ops.take(points, ends, axis=-2)
    span = end - start
    length = ops.sqrt(ops.sum(ops.square(span), axis=-1, keepdims=True))
    axes = ops.where(length > 1e-6, span / ops.maximum(length, 1e-6), _RIGHTWARDS)
    ratios = np.array([(1, limb.width_ratio) for limb in skeleton.limbs], "float32")
    both = ops.logical_and(ops.take(labelled, starts, axis=-1), ops.take(labelled, ends, axis=-1))
    return Gaussians((start + end) / 2, axes, length * LIMB_SIGMA_PER_LENGTH * ratios, both)


def _body(points: Tensor, labelled: Tensor) -> Gaussians:
    """Section 3.2: the mean and principal axes of the labelled joints."""
    weights = ops.cast(labelled, "float32")[..., None]
    count = ops.sum(weights, axis=-2, keepdims=True)
    centre = ops.sum(points, axis=-2, keepdims=True) / ops.maximum(count, 1.0)
    # Unlabelled joints sit at the centre, where they change neither the axes nor the extents.
    x, y = ops.split((points - centre) * weights, 2, axis=-1)
    spread = ops.sum(ops.concatenate([2 * x * y, x * x - y * y], -1), axis=-2, keepdims=True)
    angle = ops.arctan2(spread[..., :1], spread[..., 1:]) / 2
    cos, sin = ops.cos(angle), ops.sin(angle)
    projected = ops.concatenate([x * cos + y * sin, y * cos - x * sin], axis=-1)
    extent = ops.max(projected, -2, keepdims=True) - ops.min(projected, -2, keepdims=True)
    axes = ops.concatenate([cos, sin], axis=-1)
    return Gaussians(centre, axes, extent * BODY_SIGMA_PER_EXTENT, count[..., 0] >= 2)


def _log_maps(parts: Gaussians, height: int, width: int) -> Tensor:
    """Section 3.1's exponent on a grid: [..., height, width, P]."""
    centres, axes, sigmas = (field[..., None, None, :, :] for field in parts[:3])
    x = ops.arange(width, dtype="float32")[None, :, None] - centres[..., 0]
    y = ops.arange(height, dtype="float32")[:, None, None] - centres[..., 1]
    along, across = axes / sigmas[..., :1], axes / sigmas[..., 1:]
    distance = ops.square(x * along[..., 0] + y * along[..., 1])
    distance += ops.square(y * across[..., 0] - x * across[..., 1])
    return ops.where(parts.labelled[..., None, None, :], -0.5 * distance, -1e4)


def pixels_to_cells(
    points: Tensor, image_size: int | Sequence[int], map_size: int | Sequence[int]
) -> Tensor:
    """Where points of an image fall on its heatmaps. With the sizes swapped, the way back.

    Dividing by the stride is wrong by almost half a cell, as (0, 0) is a pixel's centre.

    Args:
        points: [..., 2] x and y.
        image_size: The image's side, or its (height, width).
        map_size: The same of the maps.

    Example:
        >>> pixels_to_cells(np.array([1.5, 5.5]), (64, 48), (16, 12)).tolist()
        [0.0, 1.0]
    """
    return rescale(points, np.divide(_sides(map_size), _sides(image_size), dtype="float32")[::-1])


def _sides(size: int | Sequence[int]) -> list[int]:
    return np.broadcast_to(size, 2).tolist()


def heatmap_targets(
    keypoints: Tensor,
    skeleton: Skeleton,
    size: int | Sequence[int],
    sigma: Sigma = 1.5,
    kinds: str = "JR",
    background: bool = False,
) -> Tensor:
    """Heatmaps that peak at 1 on each part.

    Args:
        keypoints: [B, J, 2] in cells, NaN where unlabelled; `pixels_to_cells` gives them. Or
            [B, N, J, 2] to show N people, the person of interest first.
        skeleton: Names the joints and the rigid parts.
        size: The side of the maps, or their (height, width).
        sigma: A joint's standard deviation, or one for each joint.
        kinds: Any of J (joints), R (rigid parts) and B (the body). Or S, for one map of the
            joints and rigid parts together.
        background: Whether to add a last map, of 1 less the strongest part.

    Returns:
        [B, height, width, P], with `MASKED` all over a part that the person of interest lacks.
    """
    if kinds == SILHOUETTE:
        maps = heatmap_targets(keypoints, skeleton, size, sigma)
        return ops.max(maps, axis=-1, keepdims=True)
    people = keypoints[:, None] if len(keypoints.shape) == 3 else keypoints
    parts = part_gaussians(people, skeleton, kinds, sigma)
    # The floor keeps denormal numbers, which are slow, out of the maps.
    maps = ops.exp(ops.maximum(ops.max(_log_maps(parts, *_sides(size)), axis=1), -40.0))
    labelled = parts.labelled[:, 0, None, None, :]
    targets = ops.where(labelled, maps, MASKED)
    if not background:
        return targets
    # An unlabelled joint is somewhere, so the background is then unknown too.
    known = ops.all(labelled, axis=-1, keepdims=True)
    rest = ops.where(known, 1 - ops.max(maps, axis=-1, keepdims=True), MASKED)
    return ops.concatenate([targets, rest], axis=-1)
