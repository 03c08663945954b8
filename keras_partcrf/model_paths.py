"""Where a model is: among those that come with the package, in a file or in a run's folder."""

import os
from pathlib import Path

from keras_partcrf.errors import InputError

DEFAULT_MODEL = "base"
FAST = "fast"
"""The shipped model at its second crop size."""

SHIPPED_FILE = Path(__file__).with_name("weights") / "people.keras"
SHIPPED = (DEFAULT_MODEL, FAST)
MODEL_FILE = "model.keras"


def names_a_model(source: str) -> bool:
    return (
        source in SHIPPED or source.lower().endswith(".keras") or Path(source, MODEL_FILE).exists()
    )


def model_path(source: str | os.PathLike[str]) -> Path:
    """The `.keras` file itself, a shipped model's, or the one in a training run's folder."""
    if source in SHIPPED:
        if Path(source, MODEL_FILE).exists():
            raise InputError(
                f"{source!r} is both a shipped model and a run's folder. For the run, write "
                f"./{source}. For the shipped model, rename the folder or work in another"
            )
        return SHIPPED_FILE
    path = Path(source, MODEL_FILE) if Path(source).is_dir() else Path(source)
    if not path.is_file():
        raise InputError(f"{path}: there is no such model file")
    return path
