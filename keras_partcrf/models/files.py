"""Opens a saved pose model."""

import os
import textwrap
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import keras

from keras_partcrf.errors import InputError
from keras_partcrf.model_paths import DEFAULT_MODEL, FAST, model_path
from keras_partcrf.models.variants import at_size
from keras_partcrf.spec import CRF, PoseSpec


def load(source: str | os.PathLike[str] = DEFAULT_MODEL, compile: bool = True) -> keras.Model:
    """Opens a pose model, and runs no code from its file.

    Args:
        source: "base", "fast", a `.keras` file or a training run's folder.
        compile: Whether to restore its losses and optimiser too.

    Example:
        >>> model = load("run")
    """
    path = model_path(source)
    require_model_file(path)
    with _opening(f"{path}: cannot open the model"):
        model = keras.saving.load_model(path.absolute(), compile=compile, safe_mode=True)
        PoseSpec.of(model)
    if model.compiled and not any("gpu" in x for x in keras.distribution.list_devices()):
        # A file from a GPU asks for XLA, which on a CPU takes minutes to compile a slower step.
        model.jit_compile = model.jit_compile and keras.backend.backend() != "tensorflow"
    return at_fast_size(model) if source == FAST else model


def require_reloadable(model: keras.Model) -> None:
    """Refuses a user's model whose file `load` could not open, before it is trained."""
    with _opening(f"The model {model.name!r} could not be opened again once saved"):
        config = keras.saving.serialize_keras_object(model)
        keras.saving.deserialize_keras_object(config, safe_mode=True)


@contextmanager
def _opening(failure: str) -> Iterator[None]:
    try:
        with warnings.catch_warnings():
            # A compact or untrained model has no optimiser state, and needs none.
            warnings.filterwarnings("ignore", "Skipping variable loading for optimizer")
            warnings.filterwarnings("ignore", "The object being serialized includes a `lambda`")
            yield
    except (zipfile.BadZipFile, OSError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{failure}: {_cause(error)}") from error


def require_model_file(path: Path) -> None:
    # Keras would take other endings for its older format, whose loader has no safe mode.
    if path.suffix != ".keras" or not zipfile.is_zipfile(path):
        raise InputError(f"{path}: not a whole .keras model file")


def at_fast_size(model: keras.Model) -> keras.Model:
    """The model at the second crop size that it was trained at. Its CRF is for the first alone."""
    spec = PoseSpec.of(model)
    outputs = tuple(output for output in spec.outputs if output.name != CRF)
    return at_size(model, spec.fast_size, replace(spec, outputs=outputs, fast_size=0))


def _cause(error: Exception) -> str:
    text = str(error)
    if "safe_mode" in text:
        return "it holds Python code, as in a Lambda layer. Replace that with a registered layer"
    return textwrap.shorten(text.strip().splitlines()[-1].split("Exception encountered: ")[-1], 300)
