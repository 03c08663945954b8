"""The mean-field part CRF and its kernels.

More shape letters: N directed pairs of parts, K components of a pair's kernel, F frequencies.
"""

from keras_partcrf.layers.crf.appearance_kernel import AppearanceKernel
from keras_partcrf.layers.crf.displacement_kernel import DisplacementKernel
from keras_partcrf.layers.crf.kernel import Kernel
from keras_partcrf.layers.crf.mean_field_part_crf import MeanFieldPartCRF
from keras_partcrf.layers.crf.position_kernel import PositionKernel

__all__ = ["AppearanceKernel", "DisplacementKernel", "Kernel", "MeanFieldPartCRF", "PositionKernel"]
