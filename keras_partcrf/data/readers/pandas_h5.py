"""A table that pandas saved as HDF5, read with h5py: pandas' own reader unpickles the file."""

from pathlib import Path
from typing import Any

import numpy as np

from keras_partcrf.errors import InputError

Key = tuple[str, ...]


def read_table(path: Path) -> tuple[list[Key], list[Key], np.ndarray]:
    """The rows' keys, the columns' keys, and the numbers [rows, columns]."""
    import h5py

    with h5py.File(path, "r") as file:
        frame: Any = next(iter(file.values()), None)
        count = 0 if frame is None else int(frame.attrs.get("nblocks", 0))
        blocks = [frame[f"block{at}_values"] for at in range(count)]
        if not blocks or any(x.dtype.kind not in "fiu" or x.ndim != 2 for x in blocks):
            raise InputError(
                "this kind of H5 table can only be read by unpickling it. If you trust the file, "
                "save it as CSV with `pandas.read_hdf(H5).to_csv(CSV)`"
            )
        stored = [key for at in range(count) for key in _keys(frame, f"block{at}_items")]
        columns = _keys(frame, "axis0")
        values = np.hstack([block[()] for block in blocks]).astype(float)
        return _keys(frame, "axis1"), columns, values[:, list(map(stored.index, columns))]


def _keys(frame: Any, axis: str) -> list[Key]:
    """An index is one array, or for each level its distinct values and a code for each entry."""
    if axis in frame:
        levels = [frame[axis][()]]
    else:
        count = int(frame.attrs[f"{axis}_nlevels"])
        levels = [
            frame[f"{axis}_level{at}"][()][frame[f"{axis}_label{at}"][()]] for at in range(count)
        ]
    texts = [[x.decode() if isinstance(x, bytes) else str(x) for x in level] for level in levels]
    return list(zip(*texts, strict=True))
