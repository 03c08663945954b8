"""Checks the boxes that users give."""

from typing import Any

import numpy as np

from keras_partcrf.errors import InputError
from keras_partcrf.geometry import Tensor

BOX_RULE = "(x, y, width, height) in pixels, with a size above 0"
_FARTHEST = 1e6


def as_boxes(boxes: Any, name: str) -> np.ndarray:
    """[N, 4] float32 from one box or a list of them. Errors call them `name`."""
    try:
        array = np.asarray(boxes, np.float32)
    except (TypeError, ValueError):
        array = np.full(4, np.nan)
    if array.shape in ((0,), (0, 4)):
        return np.zeros((0, 4), np.float32)
    array = np.atleast_2d(array)
    if array.shape[1:] != (4,) or not usable_boxes(array).all():
        raise InputError(f"{name} must be {BOX_RULE}, or a list of those. Received: {boxes!r}")
    return array


def usable_boxes(boxes: Tensor) -> Tensor:
    """For an array or a tensor of [N, 4] boxes, a mask that is all true if they can be cropped."""
    width, height = boxes[:, 2:3], boxes[:, 3:]
    return (abs(boxes) <= _FARTHEST) & (width >= 0) & (height >= 0) & (width + height > 0)
