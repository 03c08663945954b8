"""Runs a converted model, with no framework loaded."""

import functools
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert.interpreter import Interpreter

from keras_partcrf.devices import cores
from keras_partcrf.errors import InputError
from keras_partcrf.estimator.runtime import Runtime, keras_runtime
from keras_partcrf.io import bundle
from keras_partcrf.spec import KEYPOINTS

_MOST_THREADS = 8


class LiteRTRuntime:
    """A `Runtime` on a file of `io.bundle`.

    Args:
        path: That file.
        fast: Whether to use its second crop size.
        load_model: Opens the Keras model, for what the file lacks.
    """

    name = "litert"

    def __init__(self, path: Path, fast: bool, load_model: Callable[[], Any]) -> None:
        self._pose = bundle.FAST_POSE if fast else bundle.POSE
        self.spec = bundle.specs(path)[self._pose]
        self._load_model = load_model
        self._lock = threading.Lock()
        try:
            interpreter = Interpreter(str(path), num_threads=min(cores(), _MOST_THREADS))
        except ValueError as error:
            raise InputError(f"{path}: cannot open the model: {error}") from None
        self._runner = functools.cache(interpreter.get_signature_runner)

    @functools.cached_property
    def _keras(self) -> Runtime:
        return keras_runtime(self._load_model())

    @property
    def model(self) -> Any:
        return self._keras.model

    def find(self, views: np.ndarray) -> np.ndarray:
        return self._run(bundle.FIND, "views", views, "boxes")

    def keypoints(self, crops: np.ndarray) -> np.ndarray:
        return self._run(self._pose, "crops", crops, KEYPOINTS)

    def heatmaps(self, crops: np.ndarray, stages: Sequence[str]) -> list[np.ndarray]:
        if list(stages) != self.spec.stages[-1:]:
            return self._keras.heatmaps(crops, stages)
        return [self._run(self._pose, "crops", crops, "heatmaps")]

    def decode(self, heatmaps: np.ndarray) -> np.ndarray:
        return self._run(bundle.decoder(self._pose), "heatmaps", heatmaps, KEYPOINTS)

    def _run(self, signature: str, name: str, batch: np.ndarray, output: str) -> np.ndarray:
        """One item at a time: a batch is no quicker on a CPU, and would need new buffers."""
        items = np.asarray(batch, np.float32)[:, None]
        with self._lock:
            run = self._runner(signature)
            if not len(items):
                return np.zeros((0, *run.get_output_details()[output]["shape"][1:]), np.float32)
            return np.concatenate([run(**{name: item})[output] for item in items])
