"""Pose models: plain Keras models that take `compile`, `fit`, `save` and `load_model`."""

from keras_partcrf.models.architecture import architecture_of
from keras_partcrf.models.building import build, crf_of, crfs_of, joint_sigma, needs_op
from keras_partcrf.models.compact import save_compact
from keras_partcrf.models.files import load
from keras_partcrf.models.finding import finder_of, with_finder
from keras_partcrf.models.optimizer import FineTuningAdam
from keras_partcrf.models.presets import PRESETS, Architecture, Preset, preset
from keras_partcrf.models.variants import adapt, at_size, set_precision, take_weights, without_crf

__all__ = [
    "PRESETS",
    "Architecture",
    "FineTuningAdam",
    "Preset",
    "adapt",
    "architecture_of",
    "at_size",
    "build",
    "crf_of",
    "crfs_of",
    "finder_of",
    "joint_sigma",
    "load",
    "needs_op",
    "preset",
    "save_compact",
    "set_precision",
    "take_weights",
    "with_finder",
    "without_crf",
]
