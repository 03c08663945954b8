"""Cuts crops with OpenCV. `pipeline.cropping.upright_crop` is the same for a graph."""

import cv2
import numpy as np

from keras_partcrf.geometry import source_region


def warp(image: np.ndarray, windows: np.ndarray, size: int) -> np.ndarray:
    """[N, size, size, 3] float32 crops of an image in [N, 4] windows, black past its edges."""
    crops = np.zeros((len(windows), size, size, 3), np.float32)
    regions = source_region(windows, np.array(image.shape[1::-1], "float32"), size)
    for crop, start, stop, halvings, origin, step in zip(crops, *regions, strict=True):
        (left, top), (right, bottom) = start.astype(int), stop.astype(int)
        region = image[top:bottom, left:right]
        if region.size:
            for _ in range(int(halvings[0])):
                region = cv2.resize(region, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
            matrix = np.column_stack([np.diag(step), origin])
            flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
            cv2.warpAffine(region.astype(np.float32), matrix, (size, size), crop, flags)
    return crops
