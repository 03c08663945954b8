"""2D pose estimation in Keras, with a part-based CRF on a fast permutohedral op.

Shape letters: B batch, H and W a map's height and width, P parts (joints, then rigid parts, then
the body), J joints, N people or points.
"""

import importlib
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from keras_partcrf.errors import InputError
from keras_partcrf.skeleton import Limb, Skeleton

if TYPE_CHECKING:
    from keras_partcrf import data, evaluation, export, layers, models, ops, training
    from keras_partcrf.estimator import PoseEstimator

__all__ = [
    "InputError",
    "Limb",
    "PoseEstimator",
    "Skeleton",
    "data",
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


def _is_the_command() -> bool:
    program = sys.orig_argv[-len(sys.argv)] if sys.argv[0] == "-m" else Path(sys.argv[0]).stem
    return program in ("partcrf", __name__)


# Importing the package registers its classes for `keras.saving.load_model`. The command puts that
# off, because Keras takes seconds to load and `--help` or a mistyped path must not wait for it.
if not _is_the_command():
    importlib.import_module(f"{__name__}.models")
