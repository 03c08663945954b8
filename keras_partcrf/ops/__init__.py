"""Gaussian filtering in 1 to 16 dimensions, on a compiled permutohedral lattice.

Shape letters: B batch, N source points, M queries, D features, C channels.
"""

from keras_partcrf.ops import gradients as _gradients  # noqa: F401 (registers them)
from keras_partcrf.ops.lattice import Lattice, permutohedral_filter
from keras_partcrf.ops.library import load_library, set_threads

__all__ = ["Lattice", "load_library", "permutohedral_filter", "set_threads"]
