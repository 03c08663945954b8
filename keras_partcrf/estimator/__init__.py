"""From pictures and video to poses."""

from keras_partcrf.estimator.pose_estimator import PoseEstimator
from keras_partcrf.estimator.poses import Poses
from keras_partcrf.estimator.tracking import PoseTracker

__all__ = ["PoseEstimator", "PoseTracker", "Poses"]
