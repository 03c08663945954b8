"""Scoring predicted poses against labels, by the rules that papers use."""

from keras_partcrf.evaluation.report import Report
from keras_partcrf.evaluation.scoring import METRICS, evaluate

__all__ = ["METRICS", "Report", "evaluate"]
