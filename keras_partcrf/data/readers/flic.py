"""Frames Labeled In Cinema: `examples.mat` beside `images/`."""

from pathlib import Path
from typing import Any

import numpy as np

from keras_partcrf.data.readers.files import numbers, reading
from keras_partcrf.data.readers.joint_names import infer_skeleton
from keras_partcrf.data.readers.labels import MATLAB_ORIGIN, Labels, Side, pose_set
from keras_partcrf.data.readers.picture_files import locate

# Of the 29 columns of `coords`, the others are empty or averages of these.
_COLUMNS = {
    "left_shoulder": 0,
    "left_elbow": 1,
    "left_wrist": 2,
    "right_shoulder": 3,
    "right_elbow": 4,
    "right_wrist": 5,
    "left_hip": 6,
    "right_hip": 9,
    "left_eye": 12,
    "right_eye": 13,
    "nose": 16,
}


def read(path: Path, variables: dict[str, Any]) -> Labels:
    names, places, rows, sides = [], [], [], []
    for number, example in enumerate(variables["examples"].flat, 1):
        with reading(f"{path}, examples({number})"):
            names.append(example.filepath.item())
            places.append(f"{path.name}, examples({number})")
            rows.append(numbers(example.coords, (2, 29), "coords").T[list(_COLUMNS.values())])
            side = Side.TRAIN if example.istrain.item() else Side.NEITHER
            sides.append(Side.TEST if example.istest.item() else side)
    keypoints = np.reshape(rows, (-1, len(_COLUMNS), 2)) - MATLAB_ORIGIN
    poses = pose_set(
        infer_skeleton(list(_COLUMNS)),
        locate(path, names),
        keypoints,
        metric="flic",
        places=places,
    )
    return Labels(poses, np.array(sides))
