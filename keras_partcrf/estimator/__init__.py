"""From images and video to poses, with no framework loaded unless a model needs Keras."""

from keras_partcrf.estimator.pose_estimator import PoseEstimator
from keras_partcrf.estimator.tracking import PoseTracker, Tracker
from keras_partcrf.poses import Poses

__all__ = ["PoseEstimator", "PoseTracker", "Poses", "Tracker"]
