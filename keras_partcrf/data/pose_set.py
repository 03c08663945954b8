"""Labelled poses, whatever format they came from."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from keras_partcrf.skeleton import Skeleton


@dataclass(frozen=True, eq=False)
class PoseSet:
    """Labels for N subjects, a row each. Rows of one picture have the same path.

    Attributes:
        skeleton: Names the J joints.
        paths: [N] strings, each row's picture.
        keypoints: [N, J, 2] float32 x and y, NaN where a joint is unlabelled.
        boxes: [N, 4] float32, what to crop around in training and in testing.
        whole_pictures: The labels give no boxes and the subject is the whole picture, as with
            a fixed camera. A model trained on such a set never zooms in.
    """

    skeleton: Skeleton
    paths: np.ndarray
    keypoints: np.ndarray
    boxes: np.ndarray
    whole_pictures: bool = False

    def __len__(self) -> int:
        return len(self.paths)
