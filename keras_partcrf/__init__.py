"""2D pose estimation in Keras, with a part-based CRF on a fast permutohedral op.

Shape letters: B batch, H and W a map's height and width, P parts (joints, then rigid parts, then
the body), J joints, N people or points.
"""

import importlib
import sys
from typing import TYPE_CHECKING, Any

from keras_partcrf.errors import InputError
from keras_partcrf.skeleton import Limb, Skeleton

if TYPE_CHECKING:
    from keras_partcrf import data, drawing, evaluation, export, layers, models, ops, training
    from keras_partcrf.estimator import PoseEstimator

__all__ = [
    "InputError",
    "Limb",
    "PoseEstimator",
    "Skeleton",
    "data",
    "drawing",
    "evaluation",
    "export",
    "layers",
    "models",
    "ops",
    "training",
]


def __getattr__(name: str) -> Any:
    # Imported on first use: JAX users never need TensorFlow.
    if name == "PoseEstimator":
        return importlib.import_module(f"{__name__}.estimator").PoseEstimator
    if name in __all__:
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


# Keras takes seconds to load, and predicting with a shipped model does not need it. Where it is
# loaded already, this registers the classes that `keras.saving.load_model` looks for.
if "keras" in sys.modules:
    importlib.import_module(f"{__name__}.models")
