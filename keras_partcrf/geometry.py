"""The one pixel convention: x runs right, y down, and (0, 0) is the top left pixel's centre.

A box is (x, y, width, height) and hugs its subject. The functions use arithmetic alone, so they
take NumPy arrays and any backend's tensors.
"""

from typing import Any

Tensor = Any

CROP_MARGIN = 1.25
"""A crop's side over the longer side of its box."""

JOINT_PADDING = 0.08
"""How far a subject reaches past its joints on each side, as a share of their longer extent."""


def rescale(points: Tensor, factor: Tensor) -> Tensor:
    """Where points fall once their picture or map is resized by `factor`."""
    return (points + 0.5) * factor - 0.5


def box_centre(boxes: Tensor) -> Tensor:
    return boxes[..., :2] + boxes[..., 2:] / 2


def picture_box(size: Tensor) -> tuple[Tensor, Tensor]:
    """The corner and size of the box whose crop just holds a picture of (width, height)."""
    extent = size / CROP_MARGIN
    return (size - 1 - extent) / 2, extent
