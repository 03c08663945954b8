"""What an estimator would give, without a model."""

import numpy as np

from keras_partcrf import Skeleton
from keras_partcrf.poses import Poses


def fake_poses(keypoints, joints, **fields):
    keypoints = np.asarray(keypoints, float)
    low, count = keypoints.min(axis=1), len(keypoints)
    defaults = {
        "scores": np.ones(keypoints.shape[:2]),
        "image_index": np.arange(count),
        "found": np.ones(count, bool),
        "boxes": np.column_stack([low, keypoints.max(axis=1) - low]),
        "instance_scores": np.ones(count),
    }
    return Poses(keypoints, skeleton=Skeleton(joints), **defaults | fields)
