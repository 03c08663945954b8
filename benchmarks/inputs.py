"""Photos and labels to time things on, made from a photo that comes with scikit-image."""

from pathlib import Path

import cv2
import numpy as np
import skimage

from keras_partcrf import Skeleton, data

SIZES = {"200 x 200": 200, "1,000 x 1,000": 1000, "3,500 x 3,500": 3500}
_BOX_SHARES = np.float32([0.03, 0.12, 0.62, 0.85])


def photo(side: int) -> np.ndarray:
    """A man at a camera, in RGB."""
    grey = cv2.resize(skimage.data.camera(), (side, side), interpolation=cv2.INTER_AREA)
    return cv2.cvtColor(grey, cv2.COLOR_GRAY2RGB)


def box(side: int) -> np.ndarray:
    return _BOX_SHARES * side


def write_photo(folder: Path, side: int) -> Path:
    cv2.imwrite(str(folder / f"{side}.jpg"), photo(side), [cv2.IMWRITE_JPEG_QUALITY, 90])
    return folder / f"{side}.jpg"


def pose_set(folder: Path, rows: int, side: int = 200) -> data.PoseSet:
    """Random joints in colour photos. Each row has a file name of its own, as in a real set."""
    colour = cv2.resize(skimage.data.astronaut(), (side, side), interpolation=cv2.INTER_AREA)
    paths = np.array([str(folder / f"{side}-{row}.jpg") for row in range(rows)], object)
    cv2.imwrite(paths[0], colour, [cv2.IMWRITE_JPEG_QUALITY, 90])
    for path in map(Path, paths[1:]):
        path.symlink_to(paths[0])
    joints = np.random.default_rng(0).uniform(0.2, 0.8, (rows, 14, 2)).astype("float32")
    return data.PoseSet(Skeleton.lsp(), paths, joints * side, np.tile(box(side), (rows, 1)))
