"""Photos and labels to time things on, made from a photo that comes with scikit-image."""

from pathlib import Path

import cv2
import numpy as np
import skimage

from keras_partcrf import Skeleton, data

SIZES = {"200 x 200": 200, "1,000 x 1,000": 1000, "3,500 x 3,500": 3500}
_BOX_SHARES = np.float32([0.03, 0.03, 0.72, 0.95])


def photo(side: int) -> np.ndarray:
    """An astronaut's portrait, in RGB."""
    return cv2.resize(skimage.data.astronaut(), (side, side), interpolation=cv2.INTER_AREA)


def box(side: int) -> np.ndarray:
    return _BOX_SHARES * side


def write_photo(folder: Path, side: int) -> Path:
    cv2.imwrite(str(folder / f"{side}.jpg"), photo(side)[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 90])
    return folder / f"{side}.jpg"


def pose_set(folder: Path, rows: int, side: int = 200) -> data.PoseSet:
    """Random joints in one photo. Each row has a file name of its own, as in a real set."""
    paths = np.array([str(folder / f"{side}-{row}.jpg") for row in range(rows)], object)
    original = write_photo(folder, side)
    for path in map(Path, paths):
        path.symlink_to(original)
    joints = np.random.default_rng(0).uniform(0.2, 0.8, (rows, 14, 2)).astype("float32")
    return data.PoseSet(Skeleton.lsp(), paths, joints * side, np.tile(box(side), (rows, 1)))
