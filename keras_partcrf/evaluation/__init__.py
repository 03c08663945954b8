"""Scoring predicted poses and tracks against labels, by the rules that papers use."""

from keras_partcrf.evaluation.detections import Detections, detect_all
from keras_partcrf.evaluation.predictions import Predictions, read_predictions
from keras_partcrf.evaluation.report import Report
from keras_partcrf.evaluation.scoring import METRICS, evaluate, evaluate_detections
from keras_partcrf.evaluation.tracks import identity_f1, track_rows

__all__ = [
    "METRICS",
    "Detections",
    "Predictions",
    "Report",
    "detect_all",
    "evaluate",
    "evaluate_detections",
    "identity_f1",
    "read_predictions",
    "track_rows",
]
