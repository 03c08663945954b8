"""Leeds Sports Pose and its extension, LSPET: `joints.mat` beside `images/`."""

from pathlib import Path
from typing import Any

import numpy as np

from keras_partcrf.data.boxes import extent_boxes
from keras_partcrf.data.readers.labels import (
    MATLAB_ORIGIN,
    Labels,
    Side,
    pose_set,
    where_flagged,
)
from keras_partcrf.data.readers.picture_files import locate
from keras_partcrf.errors import InputError
from keras_partcrf.skeleton import Skeleton

_TRAINING_ROWS = 1000
_LSPET_EXTENT = 120.0  # The median longer side of LSPET's fully labelled people, in pixels.


def read(path: Path, variables: dict[str, Any]) -> Labels:
    joints = np.atleast_3d(variables["joints"]).astype(float)
    numbers = np.arange(1, joints.shape[2] + 1)
    boxes = None
    sides: np.ndarray | Side
    if joints.shape[:-1] == (3, 14):
        # LSP's flag marks occluded joints, whose positions hold.
        keypoints = joints.T[..., :2] - MATLAB_ORIGIN
        names = [f"im{number:04}.jpg" for number in numbers]
        sides = np.where(numbers > _TRAINING_ROWS, Side.TEST, Side.TRAIN)
        if len(numbers) <= _TRAINING_ROWS:
            sides = Side.UNSAID
    elif joints.shape[:-1] == (14, 3):
        rows = joints.transpose(2, 0, 1)
        keypoints = where_flagged(rows[..., :2] - MATLAB_ORIGIN, rows[..., 2])
        names = [f"im{number:05}.jpg" for number in numbers]
        boxes, sides = extent_boxes(keypoints, _LSPET_EXTENT), Side.TRAIN
    else:
        raise InputError(
            f"`joints` has shape {joints.shape}. LSP's is 3 x 14 x N and LSPET's is 14 x 3 x N"
        )
    places = [f"{path.name}, row {number}" for number in numbers]
    paths = locate(path, names)
    columns = {"metric": "pck", "places": places, "boxed": boxes is None}
    return Labels(pose_set(Skeleton.lsp(), paths, keypoints, boxes, **columns), sides)
