"""Saves a model in a quarter of the room, as a `.keras` file that plain Keras still opens."""

import io
import os
import zipfile
from pathlib import Path

import h5py
import keras
import numpy as np

from keras_partcrf.errors import InputError
from keras_partcrf.io.files import written_whole

_WEIGHTS = "model.weights.h5"
_FEWEST_ROUNDED = 2**15  # Smaller arrays, the CRF's among them, are not worth any error.


def save_compact(model: keras.Model, path: str | os.PathLike[str]) -> Path:
    """Saves with the large kernels rounded to 8 bits, and with no optimiser state.

    Args:
        model: Any Keras model. It is left as it is.
        path: The `.keras` file, which must not exist yet.

    Example:
        >>> path = save_compact(model, "small/model.keras")
    """
    path = Path(path)
    if path.exists():
        raise InputError(f"{path} exists. Save to another place")
    with written_whole(path) as draft:
        full = draft.with_name("full-precision.keras")
        model.save(full)
        with zipfile.ZipFile(full) as source, zipfile.ZipFile(draft, "w") as target:
            for name in source.namelist():
                content = source.read(name)
                target.writestr(name, _compacted(content) if name == _WEIGHTS else content)
    return path


def to_8_bits(kernel: np.ndarray) -> np.ndarray:
    """Each output channel as integers up to 127, times a power of two of its own.

    Such a float32 has two bytes of zeros and few values in the others, so HDF5's standard filters
    store it in about one byte.
    """
    largest = np.abs(kernel).max(axis=tuple(range(kernel.ndim - 1)))
    step = np.float32(2 ** np.ceil(np.log2(np.maximum(largest, 1e-30) / 127)))
    return np.round(kernel / step) * step + np.float32(0)  # Adding 0 turns -0 into 0.


def _compacted(weights: bytes) -> bytes:
    compact = io.BytesIO()
    with h5py.File(io.BytesIO(weights)) as source, h5py.File(compact, "w") as target:

        def copy(name: str, item: h5py.HLObject) -> None:
            if isinstance(item, h5py.Group):
                target.require_group(name).attrs.update(item.attrs)
            elif name.startswith("optimizer/"):
                return
            elif item.ndim > 1 and item.size >= _FEWEST_ROUNDED:
                rounded = to_8_bits(item[()])
                target.create_dataset(
                    name, data=rounded, chunks=item.shape, shuffle=True, compression=6
                )
            else:
                source.copy(item, target, name)

        source.visititems(copy)
    return compact.getvalue()
