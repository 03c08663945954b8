"""What runs a model's networks, and which runtime a model gets."""

import importlib
import os
from collections.abc import Sequence
from typing import Any, Protocol

from keras_partcrf.devices import gpu_usable
from keras_partcrf.errors import InputError
from keras_partcrf.geometry import Tensor
from keras_partcrf.io import bundle
from keras_partcrf.model_paths import FAST, model_path
from keras_partcrf.spec import PoseSpec

RUNTIMES = ("auto", "litert", "keras")


class Runtime(Protocol):
    """A pose model's networks. Crops and views are [B, size, size, 3] float32 RGB, 0 to 255."""

    name: str
    spec: PoseSpec

    @property
    def model(self) -> Any:
        """The Keras model."""

    def find(self, views: Tensor) -> Tensor:
        """`layers.Finder.boxes` of each view."""

    def keypoints(self, crops: Tensor) -> Tensor:
        """[B, J, 3] x and y in the crop's pixels, and a score."""

    def heatmaps(self, crops: Tensor, stages: Sequence[str]) -> list[Tensor]:
        """[B, H, W, J] after each of these stages."""

    def decode(self, heatmaps: Tensor) -> Tensor:
        """The `keypoints` of such maps."""


def open_runtime(source: str | os.PathLike[str], name: str = "auto") -> Runtime:
    """The named runtime. "auto" is LiteRT, unless there is a GPU or no LiteRT file beside it."""
    if name not in RUNTIMES:
        raise InputError(f"`runtime` must be one of {', '.join(RUNTIMES)}. Received: {name!r}")
    path = model_path(source)
    converted = (
        None if name == "keras" or (name == "auto" and gpu_usable()) else bundle.beside(path)
    )
    if name == "litert" and not converted:
        converted = above("export.litert").cached_bundle(path)
    if not converted:
        return keras_runtime(above("models").load(source, compile=False))
    from keras_partcrf.estimator.litert_runtime import LiteRTRuntime

    return LiteRTRuntime(converted, source == FAST, lambda: above("models").load(source, False))


def keras_runtime(model: Any) -> Runtime:
    return above("models.runtime").KerasRuntime(model)


def above(module: str) -> Any:
    """A part of the package that loads Keras, which only some callers need."""
    return importlib.import_module(f"keras_partcrf.{module}")
