"""Checks what users hand to the estimator, and brings it into one form."""

import os
from collections.abc import Iterable, Iterator, Sized
from itertools import repeat, zip_longest
from numbers import Integral
from typing import Any

import numpy as np

from keras_partcrf.errors import InputError
from keras_partcrf.geometry import Tensor
from keras_partcrf.io.boxes import as_boxes
from keras_partcrf.io.images import as_pixels


def pictures_and_boxes(images: Any, boxes: Any) -> Iterator[tuple[Tensor, np.ndarray | None]]:
    """Each picture's pixels with its [N, 4] boxes, or with None. Pictures are read one by one."""
    if _is_one_picture(images):
        images, boxes = [images], [boxes]
    if not isinstance(images, Iterable):
        raise InputError(f"`images` must be paths or RGB arrays. Received: {type(images)}")
    missing = object()
    pairs = (
        zip(images, repeat(None))
        if boxes is None
        else zip_longest(images, boxes, fillvalue=missing)
    )
    for index, (image, own) in enumerate(pairs):
        if image is missing or own is missing:
            raise InputError("`boxes` needs one entry for each image: a box, or a list of boxes")
        checked = None if own is None else as_boxes(own, f"boxes[{index}]")
        yield as_pixels(image, f"images[{index}]"), checked


def count_pictures(images: Any) -> int | None:
    return 1 if _is_one_picture(images) else len(images) if isinstance(images, Sized) else None


def _is_one_picture(images: Any) -> bool:
    if isinstance(images, str | os.PathLike):
        return True
    if hasattr(images, "__array_interface__") or hasattr(images, "__array__"):
        array = np.asarray(images)
        return array.dtype.kind in "uifb" and (
            array.ndim == 2 or (array.ndim == 3 and array.shape[-1] <= 4)
        )
    return False


def check_limits(max_instances: int | None, threshold: float) -> None:
    if not (max_instances is None or (isinstance(max_instances, Integral) and max_instances > 0)):
        raise InputError(f"`max_instances` must be 1 or more. Received: {max_instances}")
    if not 0 <= threshold <= 1:
        raise InputError(f"`threshold` must be from 0 to 1. Received: {threshold}")
