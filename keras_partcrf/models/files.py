"""Opens a saved pose model."""

import os
import zipfile
from pathlib import Path

import keras

from keras_partcrf.errors import InputError
from keras_partcrf.spec import PoseSpec

MODEL_FILE = "model.keras"


def model_path(source: str | os.PathLike[str]) -> Path:
    """The `.keras` file itself, or the one in a training run's folder."""
    path = Path(source, MODEL_FILE) if Path(source).is_dir() else Path(source)
    if not path.is_file():
        raise InputError(f"{path}: there is no such model file")
    return path


def load(source: str | os.PathLike[str], compile: bool = True) -> keras.Model:
    """A pose model from a `.keras` file or a run's folder. No code in the file is run."""
    path = model_path(source)
    # Keras would take other endings for its older format, whose loader has no safe mode.
    if path.suffix != ".keras" or not zipfile.is_zipfile(path):
        raise InputError(f"{path}: not a whole .keras model file")
    try:
        model = keras.saving.load_model(path.resolve(), compile=compile, safe_mode=True)
        PoseSpec.of(model)
    except (zipfile.BadZipFile, OSError, KeyError, TypeError, ValueError) as error:
        cause = str(error).strip().splitlines()[-1][-300:]
        raise InputError(f"{path}: cannot open the model: {cause}") from error
    return model
