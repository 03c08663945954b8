"""Crops with their heatmaps."""

import colorsys
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from keras_partcrf.drawing.poses import draw_pose
from keras_partcrf.io.files import written_whole
from keras_partcrf.skeleton import Skeleton


def overlay_heatmaps(crop: np.ndarray, heatmaps: np.ndarray) -> np.ndarray:
    """An RGB crop, dimmed, with each of its [H, W, P] heatmaps in a hue of its own."""
    # Steps of the golden ratio keep neighbouring parts' hues apart.
    hues = np.arange(heatmaps.shape[-1]) * 0.618 % 1
    colours = np.array([colorsys.hsv_to_rgb(hue, 0.85, 255) for hue in hues])
    glow = (np.clip(heatmaps, 0, 1)[..., None] * colours).max(axis=2).astype(np.float32)
    glow = cv2.resize(glow, crop.shape[1::-1], interpolation=cv2.INTER_LINEAR)
    return np.clip(0.45 * crop + 0.9 * glow, 0, 255).astype(np.uint8)


def sample_panels(
    crop: np.ndarray, keypoints: np.ndarray, targets: np.ndarray, skeleton: Skeleton
) -> list[np.ndarray]:
    """A training crop twice: with its labels, and with the targets made from them."""
    return [draw_pose(crop, keypoints, skeleton), overlay_heatmaps(crop, targets)]


def save_picture(rgb: np.ndarray, path: Path) -> None:
    with written_whole(path) as draft:
        # Colour at full resolution keeps thin lines crisp in a JPEG.
        Image.fromarray(rgb).save(draft, quality=92, subsampling=0)
