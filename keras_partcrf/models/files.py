"""Opens a saved pose model."""

import os
import warnings
import zipfile

import keras

from keras_partcrf.errors import InputError
from keras_partcrf.model_paths import DEFAULT_MODEL, model_path
from keras_partcrf.spec import PoseSpec


def load(source: str | os.PathLike[str] = DEFAULT_MODEL, compile: bool = True) -> keras.Model:
    """A shipped model, or one from a `.keras` file or a run's folder. No code in it is run."""
    path = model_path(source)
    # Keras would take other endings for its older format, whose loader has no safe mode.
    if path.suffix != ".keras" or not zipfile.is_zipfile(path):
        raise InputError(f"{path}: not a whole .keras model file")
    try:
        with warnings.catch_warnings():
            # A compact or untrained model has no optimiser state, and needs none.
            warnings.filterwarnings("ignore", "Skipping variable loading for optimizer")
            model = keras.saving.load_model(path.absolute(), compile=compile, safe_mode=True)
        PoseSpec.of(model)
    except (zipfile.BadZipFile, OSError, KeyError, TypeError, ValueError) as error:
        cause = str(error).strip().splitlines()[-1][-300:]
        raise InputError(f"{path}: cannot open the model: {cause}") from error
    return model
