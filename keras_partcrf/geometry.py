"""The one pixel convention: x runs right, y down, and (0, 0) is the top left pixel's centre.

A box is (x, y, width, height) and hugs its subject. The functions take NumPy arrays, and a
backend's tensors with its NumPy-like namespace as `xp`.
"""

from typing import Any

import numpy as np

Tensor = Any

CROP_MARGIN = 1.25
"""A crop's side over the longer side of its box."""

MOST_SQUASH = 1.5
"""How far the finder's square view may distort an image. The rest of the view is black."""

JOINT_PADDING = 0.08
"""How far a subject reaches past its joints on each side, as a share of their longer extent."""


def rescale(points: Tensor, factor: Tensor) -> Tensor:
    """Where points fall once their picture or map is resized by `factor`."""
    return (points + 0.5) * factor - 0.5


def box_centre(boxes: Tensor) -> Tensor:
    return boxes[..., :2] + boxes[..., 2:] / 2


def picture_box(size: Tensor) -> tuple[Tensor, Tensor]:
    """The corner and size of the box whose crop just holds a picture of (width, height)."""
    inner = size / CROP_MARGIN
    return (size - 1 - inner) / 2, inner


def longer_side(sizes: Tensor, xp: Any = np) -> Tensor:
    """[..., 2] widths and heights to [..., 1], and at least a pixel."""
    return xp.maximum(xp.maximum(sizes[..., :1], sizes[..., 1:]), 1.0)


def extent(points: Tensor, counted: Tensor, xp: Any = np) -> Tensor:
    """The [..., 4] boxes around those of [..., N, 2] points that are `counted`, [..., N].

    A box around no point has a negative size.
    """
    far = xp.ones_like(points) * 1e9
    low = xp.min(xp.where(counted[..., None], points, far), axis=-2)
    high = xp.max(xp.where(counted[..., None], points, -far), axis=-2)
    return xp.concatenate([low, high - low], axis=-1)


def padded(boxes: Tensor, xp: Any = np) -> Tensor:
    """The boxes of subjects whose joints span `boxes`."""
    padding = JOINT_PADDING * longer_side(boxes[..., 2:], xp)
    return xp.concatenate([boxes[..., :2] - padding, boxes[..., 2:] + 2 * padding], axis=-1)


def intersections(boxes: Tensor, others: Tensor, xp: Any = np) -> Tensor:
    """The areas that [..., 4] boxes share with others."""
    low = xp.maximum(boxes[..., :2], others[..., :2])
    high = xp.minimum(boxes[..., :2] + boxes[..., 2:], others[..., :2] + others[..., 2:])
    return area(xp.maximum(high - low, 0.0))


def overlaps(boxes: Tensor, others: Tensor, xp: Any = np) -> Tensor:
    """The intersection over union of [..., 4] boxes with others."""
    shared = intersections(boxes, others, xp)
    return shared / xp.maximum(area(boxes) + area(others) - shared, 1e-9)


def area(boxes: Tensor) -> Tensor:
    return boxes[..., -2] * boxes[..., -1]


def view_extent(size: Tensor, xp: Any = np) -> Tensor:
    """The width and height that the finder's view of an image of [..., 2] `size` takes in."""
    return xp.maximum(size, longer_side(size, xp) / MOST_SQUASH)


def box_masks(sizes: Tensor, crop_size: int, xp: Any = np) -> Tensor:
    """[B, crop_size, crop_size, 1]: True on boxes of [B, 2] sizes and a crop's margin around."""
    shares = (sizes / longer_side(sizes, xp) + (CROP_MARGIN - 1)) / CROP_MARGIN
    from_middle = np.abs(np.arange(crop_size, dtype="float32") * 2 + 1 - crop_size) / crop_size
    inside = shares[..., None] >= from_middle
    return (inside[:, 0, None, :] & inside[:, 1, :, None])[..., None]


def crop_windows(boxes: Tensor, zoom: float = 1.0, xp: Any = np) -> Tensor:
    """The [N, 4] squares that the crops of [N, 4] boxes take in."""
    side = longer_side(boxes[:, 2:], xp) * (CROP_MARGIN / zoom)
    return xp.concatenate([box_centre(boxes) - side / 2, side, side], axis=-1)


def source_region(windows: Tensor, image_size: Tensor, size: int, xp: Any = np) -> list[Tensor]:
    """How to sample [..., 4] windows of an image as crops of `size` pixels, without aliasing.

    Take the pixels from `start` to `stop`, halve them so many times, and then interpolate.

    Returns:
        `start` and `stop`, [..., 2]; the halvings, [..., 1]; and in the halved pixels the place of
        the crop's first pixel and the step to the next, each [..., 2].
    """
    corner, step = windows[..., :2], windows[..., 2:] / size
    # The small excess keeps rounding from halving a step of exactly 2 on one runtime alone.
    halvings = xp.maximum(xp.floor(xp.log2(area(step)[..., None]) / 2 + 1e-4), 0.0)
    block = xp.round(2.0**halvings)
    # Blocks lie on the image's own grid, so a window that moves a little changes a little.
    blocks = xp.floor(image_size / block)
    start = xp.minimum(xp.maximum(xp.floor(corner / block) - 1, 0.0), blocks)
    stop = xp.minimum(xp.maximum(xp.ceil((corner + windows[..., 2:]) / block) + 2, start), blocks)
    origin = rescale(corner + step / 2, 1 / block) - start
    return [start * block, stop * block, halvings, origin, step / block]
