"""Checks what users hand to the estimator, and brings it into one form."""

import os
from collections.abc import Iterable, Iterator, Sized
from itertools import repeat, zip_longest
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from keras_partcrf.errors import InputError
from keras_partcrf.geometry import Tensor
from keras_partcrf.pipeline.decoding import load_picture

BOX_RULE = "(x, y, width, height) in pixels, with a size above 0"
_FARTHEST = 1e6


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


def as_pixels(image: Any, name: str) -> Tensor:
    """[H, W, 3] uint8 from a path, or from a grey, RGB or RGBA array.

    uint16 runs to 65535, floats to 1 if none is larger, and anything else to 255.
    """
    if isinstance(image, str | os.PathLike):
        return load_picture(image)
    if isinstance(image, Image.Image):
        image = ImageOps.exif_transpose(image)
        image = image if image.mode.startswith(("I", "F")) else image.convert("RGB")
    pixels = np.asarray(image)
    pixels = pixels[..., None] if pixels.ndim == 2 else pixels
    if (
        pixels.ndim != 3
        or pixels.shape[-1] > 4
        or not pixels.size
        or pixels.dtype.kind not in "uif"
    ):
        raise InputError(
            f"{name} must be a path or a [height, width, 3] array. "
            f"Received: {pixels.dtype} of shape {pixels.shape}"
        )
    pixels = pixels[..., :3] if pixels.shape[-1] > 2 else pixels[..., :1].repeat(3, axis=-1)
    if pixels.dtype == np.uint8:
        return pixels
    low, high = pixels.min(), pixels.max()
    white = 65535 if pixels.dtype.str[1:] == "u2" else 255
    if pixels.dtype.kind == "f" and high <= 1.001:
        white = 1
    if not (low >= -0.001 * white and high <= 1.001 * white):
        raise InputError(f"{name} must run from 0 to 1 or to 255. Received: {low} to {high}")
    return (pixels * np.float32(255 / white) + 0.5).astype(np.uint8)


def as_boxes(boxes: Any, name: str) -> np.ndarray:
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
