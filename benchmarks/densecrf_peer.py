"""pydensecrf's CRF, and its lattice called directly.

Its Python API reaches the lattice only through a CRF, which would add a normalising filter and a
softmax to its time. So this calls the C++ class in its library, as built by GCC on 64-bit Linux.
"""

import ctypes

import numpy as np
from pydensecrf import densecrf, utils

_LIBRARY = ctypes.CDLL(densecrf.__file__)
_INIT = _LIBRARY["_ZN13Permutohedral4initERKN5Eigen6MatrixIfLin1ELin1ELi0ELin1ELin1EEE"]
_COMPUTE = _LIBRARY["_ZNK13Permutohedral7computeERN5Eigen6MatrixIfLin1ELin1ELi0ELin1ELin1EEERKS2_b"]
_FREE = ctypes.CDLL(None).free


def peer_crf(probabilities: np.ndarray, image: np.ndarray, iterations: int = 5) -> np.ndarray:
    """Refines [H, W, C] probabilities on a uint8 image, with the settings of its README."""
    height, width, classes = probabilities.shape
    crf = densecrf.DenseCRF2D(width, height, classes)
    crf.setUnaryEnergy(
        np.ascontiguousarray(utils.unary_from_softmax(probabilities.transpose(2, 0, 1)))
    )
    crf.addPairwiseGaussian(sxy=3, compat=3)
    crf.addPairwiseBilateral(sxy=80, srgb=13, rgbim=np.ascontiguousarray(image), compat=10)
    return np.array(crf.inference(iterations)).T.reshape(probabilities.shape)


def _eigen_matrix(array: np.ndarray) -> ctypes.Array:
    """A view of float32 [N, C] as Eigen's column-major C x N."""
    return (ctypes.c_int64 * 3)(array.ctypes.data, array.shape[1], array.shape[0])


class PeerLattice:
    """The lattice of contiguous float32 features [N, D]."""

    def __init__(self, features: np.ndarray) -> None:
        # Four empty std::vectors of three pointers each, then three ints.
        self._object = (ctypes.c_void_p * 14)()
        _INIT(self._object, _eigen_matrix(features))

    def filter(self, values: np.ndarray) -> np.ndarray:
        """Filters contiguous float32 values [N, C]."""
        filtered = np.empty_like(values)
        _COMPUTE(self._object, _eigen_matrix(filtered), _eigen_matrix(values), False)
        return filtered

    def __del__(self) -> None:
        for storage in self._object[0:12:3]:
            _FREE(ctypes.c_void_p(storage))
