"""From pictures and video to poses."""

from keras_partcrf.estimator.pose_estimator import PoseEstimator
from keras_partcrf.estimator.tracking import PoseTracker
from keras_partcrf.poses import Poses

__all__ = ["PoseEstimator", "PoseTracker", "Poses"]
