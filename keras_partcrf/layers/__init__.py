"""Layers, targets, decoding, the loss and the metric. Each works alone in any Keras model."""

from keras_partcrf.layers.backbone import Backbone
from keras_partcrf.layers.centre_map import CentreMap
from keras_partcrf.layers.crf import (
    AppearanceKernel,
    DisplacementKernel,
    MeanFieldPartCRF,
    PositionKernel,
)
from keras_partcrf.layers.decoding import decode_heatmaps
from keras_partcrf.layers.dense_crf import DenseCRF
from keras_partcrf.layers.finder import Finder
from keras_partcrf.layers.finder_loss import FinderLoss, finder_targets
from keras_partcrf.layers.heatmap_head import HeatmapHead
from keras_partcrf.layers.heatmap_loss import HeatmapLoss
from keras_partcrf.layers.keypoints import Keypoints
from keras_partcrf.layers.patch_embedding import PatchEmbedding
from keras_partcrf.layers.patch_picking import PickPatches, ReturnPatches
from keras_partcrf.layers.pck import PCK
from keras_partcrf.layers.prelu_conv import PReLUConv
from keras_partcrf.layers.sub_pixel import SubPixel
from keras_partcrf.layers.targets import MASKED, heatmap_targets, part_gaussians, pixels_to_cells
from keras_partcrf.layers.token_grid import TokenGrid
from keras_partcrf.layers.transformer_block import TransformerBlock

__all__ = [
    "MASKED",
    "PCK",
    "AppearanceKernel",
    "Backbone",
    "CentreMap",
    "DenseCRF",
    "DisplacementKernel",
    "Finder",
    "FinderLoss",
    "HeatmapHead",
    "HeatmapLoss",
    "Keypoints",
    "MeanFieldPartCRF",
    "PReLUConv",
    "PatchEmbedding",
    "PickPatches",
    "PositionKernel",
    "ReturnPatches",
    "SubPixel",
    "TokenGrid",
    "TransformerBlock",
    "decode_heatmaps",
    "finder_targets",
    "heatmap_targets",
    "part_gaussians",
    "pixels_to_cells",
]
