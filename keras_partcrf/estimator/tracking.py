"""Follows one person through the frames of a video."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from keras_partcrf.errors import InputError
from keras_partcrf.estimator.pose_estimator import PoseEstimator
from keras_partcrf.estimator.search import box_around
from keras_partcrf.io.images import as_pixels
from keras_partcrf.poses import Poses

# The 1 Euro filter of Casiez et al. (2012). Speeds are in box sides a second.
_RESTING_CUTOFF_HZ = 1.0
_CUTOFF_PER_SPEED = 10.0
_SPEED_CUTOFF_HZ = 2.0

# Searching a whole frame costs as much as following somebody through dozens.
_SECONDS_BETWEEN_SEARCHES = 0.4


class PoseTracker:
    """Call it with each frame in turn. The crop follows the person, who is sought anew if lost.

    While nobody is there, one frame in each 0.4 s is searched.

    Args:
        estimator: Finds the pose in each crop.
        fps: Frames a second.
        smooth: Whether to damp the jitter of slow joints. Quick ones pass almost unchanged.
    """

    _last_search: Poses

    def __init__(self, estimator: PoseEstimator, fps: float, smooth: bool = True) -> None:
        if not 0 < fps < math.inf:
            raise InputError(f"`fps` must be above 0. Received: {fps}")
        self.estimator = estimator
        self.fps = fps
        self.smooth = smooth
        self._box: np.ndarray | None = None
        self._points: np.ndarray | None = None
        self._velocity: Any = 0.0
        self._frames_to_wait = 0

    def __call__(self, frame: Any) -> Poses:
        """The one pose of an RGB frame."""
        frame = as_pixels(frame, "frame")
        poses = self._follow(frame)
        if not poses.found[0]:
            return poses
        side = max(frame.shape[:2])
        if not self.estimator.network.spec.whole_pictures:
            pose = np.concatenate([poses.keypoints, poses.scores[..., None]], axis=-1)
            before = np.zeros((1, 4), np.float32) if self._box is None else self._box
            self._box = box_around(pose, before).numpy()
            side = self._box[0, 2]
        return (
            replace(poses, keypoints=self._filter(poses.keypoints, side)) if self.smooth else poses
        )

    def _follow(self, frame: np.ndarray) -> Poses:
        if self._box is not None:
            poses = self.estimator.predict(frame, self._box)
            if poses.found[0]:
                return poses
            self._box = self._points = None
        elif self._frames_to_wait:
            self._frames_to_wait -= 1
            return self._last_search
        self._last_search = self.estimator.predict(frame)
        if not self._last_search.found[0]:
            self._frames_to_wait = int(_SECONDS_BETWEEN_SEARCHES * self.fps)
        return self._last_search

    def _filter(self, points: np.ndarray, side: float) -> np.ndarray:
        if self._points is None:
            self._points, self._velocity = points, 0.0
        step = points - self._points
        self._velocity += self._gain(_SPEED_CUTOFF_HZ) * (step * self.fps - self._velocity)
        speed = np.linalg.norm(self._velocity, axis=-1, keepdims=True) / side
        gain = self._gain(_RESTING_CUTOFF_HZ + _CUTOFF_PER_SPEED * speed)
        self._points = self._points + gain * step
        return self._points

    def _gain(self, cutoff: Any) -> Any:
        return 1 / (1 + self.fps / (2 * math.pi * cutoff))
