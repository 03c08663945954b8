"""Reads labelled poses, and feeds them to `model.fit`."""

import importlib
from typing import TYPE_CHECKING, Any

from keras_partcrf.data import checks
from keras_partcrf.data.augmentation import Augmentation
from keras_partcrf.data.loading import load
from keras_partcrf.data.merging import merge
from keras_partcrf.data.pose_set import PoseSet
from keras_partcrf.data.readers.video_frames import video_and_frame
from keras_partcrf.data.splits import hold_out

if TYPE_CHECKING:
    from keras_partcrf.pipeline.batches import batches

__all__ = [
    "Augmentation",
    "PoseSet",
    "batches",
    "checks",
    "hold_out",
    "load",
    "merge",
    "video_and_frame",
]


def __getattr__(name: str) -> Any:
    # Models on the JAX backend need no TensorFlow, so the pipeline loads on first use.
    if name == "batches":
        return importlib.import_module("keras_partcrf.pipeline.batches").batches
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
