"""2D pose estimation in Keras, with a part-based CRF on a fast permutohedral op.

Shape letters: B batch, H and W a map's height and width, P parts (joints, then rigid parts, then
the body), J joints, N people or points.
"""

import importlib
from typing import TYPE_CHECKING, Any

from keras_partcrf.errors import InputError
from keras_partcrf.skeleton import Limb, Skeleton

if TYPE_CHECKING:
    from keras_partcrf import data, evaluation, layers, models, ops, training
    from keras_partcrf.estimator import PoseEstimator

__all__ = [
    "InputError",
    "Limb",
    "PoseEstimator",
    "Skeleton",
    "data",
    "evaluation",
    "layers",
    "models",
    "ops",
    "training",
]


def __getattr__(name: str) -> Any:
    # Imported on first use: TensorFlow takes seconds to load, and JAX users never need it.
    if name == "PoseEstimator":
        return importlib.import_module(f"{__name__}.estimator").PoseEstimator
    if name in __all__:
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
