"""DINOv2 (Oquab et al. 2023), from weights in the layout of the transformers library."""

import math
from typing import Any

import keras
import numpy as np

from keras_partcrf.errors import InputError
from keras_partcrf.geometry import Tensor
from keras_partcrf.layers import (
    HeatmapHead,
    PatchEmbedding,
    PickPatches,
    PReLUConv,
    ReturnPatches,
    SubPixel,
    TokenGrid,
    TransformerBlock,
)
from keras_partcrf.layers.patch_embedding import regridding
from keras_partcrf.models.presets import Preset
from keras_partcrf.models.trunks.pretrained import Weights
from keras_partcrf.spec import SILHOUETTE, MapSet

_GLANCE = MapSet("glance", SILHOUETTE)
_GLANCE_WIDTH = 32

# In the order in which `TransformerBlock` makes its weights.
_BLOCK_WEIGHTS = [
    *(
        f"{layer}.{kind}"
        for layer in [
            "norm1",
            "attention.attention.query",
            "attention.attention.key",
            "attention.attention.value",
            "attention.output.dense",
        ]
        for kind in ("weight", "bias")
    ),
    "layer_scale1.lambda1",
    *(
        f"{layer}.{kind}"
        for layer in ["norm2", "mlp.fc1", "mlp.fc2"]
        for kind in ("weight", "bias")
    ),
    "layer_scale2.lambda1",
]


def dinov2(
    images: Tensor, preset: Preset, config: dict[str, Any], weights: Weights
) -> tuple[Tensor, dict[MapSet, Tensor]]:
    """Features with two cells to the side of a patch, and the map by which patches are kept."""
    patch, width = config["patch_size"], config["hidden_size"]
    grid, rest = divmod(preset.crop_size, patch)
    if rest:
        raise InputError(f"`crop_size` must be a multiple of {patch}. Received: {preset.crop_size}")

    embedding = PatchEmbedding(
        width, patch, grid, name="trunk_patches", trainable=not preset.frozen_blocks
    )
    tokens = embedding(images)
    embedding.set_weights(_embedding_weights(weights, grid))

    def through(indices: range, tokens: Tensor) -> Tensor:
        for index in indices:
            block = TransformerBlock(
                config["num_attention_heads"],
                width * config["mlp_ratio"],
                name=f"trunk_block{index + 1}",
                trainable=index >= preset.frozen_blocks,
            )
            tokens = block(tokens)
            block.set_weights([weights[f"encoder.layer.{index}.{x}"].T for x in _BLOCK_WEIGHTS])
        return tokens

    blocks, maps = range(config["num_hidden_layers"])[: preset.trunk_depth], {}
    if preset.kept_patches < 1:
        early = len(blocks) // 3
        tokens = through(blocks[:early], tokens)
        maps[_GLANCE] = _glance(tokens)
        kept, choice = PickPatches(preset.kept_patches, name="pick")([tokens, maps[_GLANCE]])
        tokens = ReturnPatches(name="return")([tokens, through(blocks[early:], kept), choice])
    else:
        tokens = through(blocks, tokens)

    patches = TokenGrid(name="trunk_grid")(tokens)
    patches = keras.layers.LayerNormalization(epsilon=1e-6, name="neck_norm")(patches)
    cells = SubPixel(preset.width, name="neck_up")(patches)
    return PReLUConv(preset.width, 1, name="neck")(cells), maps


def _glance(tokens: Tensor) -> Tensor:
    """A cheap guess at the subject's silhouette, as fine as the stages' heatmaps."""
    features = TokenGrid(name="glance_grid")(tokens)
    features = keras.layers.LayerNormalization(epsilon=1e-6, name="glance_norm")(features)
    for index, size in enumerate((1, 3, 3), 1):
        features = PReLUConv(_GLANCE_WIDTH, size, name=f"glance_conv{index}")(features)
    return HeatmapHead(1, 4, name=_GLANCE.name)(features)


def _embedding_weights(weights: Weights, grid: int) -> list[np.ndarray]:
    kernel = weights["embeddings.patch_embeddings.projection.weight"]
    bias = weights["embeddings.patch_embeddings.projection.bias"]
    first, table = np.split(weights["embeddings.position_embeddings"][0], [1])
    return [
        kernel.transpose(2, 3, 1, 0).reshape(-1, len(kernel)),
        first + weights["embeddings.cls_token"][0],
        regridding(math.isqrt(len(table)), grid) @ table + bias,
    ]
