"""Scoring predicted poses against labels, by the rules that papers use."""

from keras_partcrf.evaluation.oks import Detections
from keras_partcrf.evaluation.predictions import Predictions, read_predictions
from keras_partcrf.evaluation.report import Report
from keras_partcrf.evaluation.scoring import METRICS, evaluate

__all__ = ["METRICS", "Detections", "Predictions", "Report", "evaluate", "read_predictions"]
