"""Ground-truth heatmaps from joints (sections 3.1 and 3.2). Everything is in map cells."""

from collections.abc import Sequence
from typing import Any, NamedTuple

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


def part_gaussians(
    keypoints: Tensor, skeleton: Skeleton, kinds: str, sigma: Sigma, xp: Any = ops
) -> Gaussians:
    """The Gaussian of each part: what `heatmap_targets` draws.

    Args:
        keypoints: [..., J, 2] in cells, NaN where unlabelled.
        skeleton: Names the joints and the rigid parts.
        kinds: Any of J (joints), R (rigid parts) and B (the body).
        sigma: A joint's standard deviation, or one for each joint.
        xp: The NumPy-like namespace to compute in.

    Example:
        >>> mouse = Skeleton(["snout", "tail"], limbs=[("snout", "tail")])
        >>> np.array(part_gaussians([[2, 4], [8, 4]], mouse, "R", sigma=1.5).centres).tolist()
        [[5.0, 4.0]]
    """
    keypoints = xp.array(keypoints, "float32")
    labelled = xp.all(xp.isfinite(keypoints), axis=-1)
    points = xp.where(labelled[..., None], keypoints, 0.0)
    ones = xp.ones_like(points)
    sigmas = np.array(sigma, "float32").reshape(-1, 1)
    narrowest = NARROWEST * float(sigmas.max())
    groups = []
    if "J" in kinds:
        groups.append(Gaussians(points, ones * _RIGHTWARDS, ones * sigmas, labelled))
    if "R" in kinds and skeleton.limbs:
        groups.append(_widened(_rigid_parts(points, labelled, skeleton, xp), narrowest, xp))
    if "B" in kinds:
        groups.append(_widened(_body(points, labelled, xp), narrowest, xp))
    part_axis = len(labelled.shape) - 1
    return Gaussians(*(xp.concatenate(list(x), part_axis) for x in zip(*groups, strict=True)))


def _widened(parts: Gaussians, narrowest: float, xp: Any) -> Gaussians:
    return parts._replace(sigmas=xp.maximum(parts.sigmas, narrowest))


def _rigid_parts(points: Tensor, labelled: Tensor, skeleton: Skeleton, xp: Any) -> Gaussians:
    """Section 3.2: centred between two joints, along their line, and kappa times as wide."""
    starts, ends = np.array(skeleton.limb_ends, "int32").T
    start, end = xp.take(points, starts, axis=-2), xp.take(points, ends, axis=-2)
    span = end - start
    length = xp.sqrt(xp.sum(xp.square(span), axis=-1, keepdims=True))
    axes = xp.where(length > 1e-6, span / xp.maximum(length, 1e-6), _RIGHTWARDS)
    ratios = np.array([(1, limb.width_ratio) for limb in skeleton.limbs], "float32")
    both = xp.logical_and(xp.take(labelled, starts, axis=-1), xp.take(labelled, ends, axis=-1))
    return Gaussians((start + end) / 2, axes, length * LIMB_SIGMA_PER_LENGTH * ratios, both)


def _body(points: Tensor, labelled: Tensor, xp: Any) -> Gaussians:
    """Section 3.2: the mean and principal axes of the labelled joints."""
    weights = xp.array(labelled, "float32")[..., None]
    count = xp.sum(weights, axis=-2, keepdims=True)
    centre = xp.sum(points, axis=-2, keepdims=True) / xp.maximum(count, 1.0)
    # Unlabelled joints sit at the centre, where they change neither the axes nor the extents.
    x, y = xp.split((points - centre) * weights, 2, axis=-1)
    spread = xp.sum(xp.concatenate([2 * x * y, x * x - y * y], -1), axis=-2, keepdims=True)
    angle = xp.arctan2(spread[..., :1], spread[..., 1:]) / 2
    cos, sin = xp.cos(angle), xp.sin(angle)
    projected = xp.concatenate([x * cos + y * sin, y * cos - x * sin], axis=-1)
    extent = xp.max(projected, -2, keepdims=True) - xp.min(projected, -2, keepdims=True)
    axes = xp.concatenate([cos, sin], axis=-1)
    return Gaussians(centre, axes, extent * BODY_SIGMA_PER_EXTENT, count[..., 0] >= 2)


def _log_maps(parts: Gaussians, sides: list[int], xp: Any) -> Tensor:
    """Section 3.1's exponent on a grid: [..., height, width, P]."""
    centres, axes, sigmas = (field[..., None, None, :, :] for field in parts[:3])
    x = xp.arange(sides[1], dtype="float32")[None, :, None] - centres[..., 0]
    y = xp.arange(sides[0], dtype="float32")[:, None, None] - centres[..., 1]
    along, across = axes / sigmas[..., :1], axes / sigmas[..., 1:]
    distance = xp.square(x * along[..., 0] + y * along[..., 1])
    distance += xp.square(y * across[..., 0] - x * across[..., 1])
    return xp.where(parts.labelled[..., None, None, :], -0.5 * distance, -1e4)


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
    xp: Any = ops,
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
        xp: The NumPy-like namespace to compute in. tf.data needs TensorFlow's on every backend.

    Returns:
        [B, height, width, P], with `MASKED` all over a part that the person of interest lacks.

    Example:
        >>> mouse = Skeleton(["snout", "tail"], limbs=[("snout", "tail")])
        >>> cells = pixels_to_cells(np.array([[[10.0, 20.0], [50.0, 30.0]]]), 64, 16)
        >>> heatmap_targets(cells, mouse, size=16).shape
        TensorShape([1, 16, 16, 3])
    """
    if kinds == SILHOUETTE:
        maps = heatmap_targets(keypoints, skeleton, size, sigma, xp=xp)
        return xp.max(maps, axis=-1, keepdims=True)
    people = keypoints[:, None] if len(keypoints.shape) == 3 else keypoints
    parts = part_gaussians(people, skeleton, kinds, sigma, xp)
    # The floor keeps denormal numbers, which are slow, out of the maps.
    maps = xp.exp(xp.maximum(xp.max(_log_maps(parts, _sides(size), xp), axis=1), -40.0))
    labelled = parts.labelled[:, 0, None, None, :]
    targets = xp.where(labelled, maps, MASKED)
    if not background:
        return targets
    # An unlabelled joint is somewhere, so the background is then unknown too.
    known = xp.all(labelled, axis=-1, keepdims=True)
    rest = xp.where(known, 1 - xp.max(maps, axis=-1, keepdims=True), MASKED)
    return xp.concatenate([targets, rest], axis=-1)
