"""DINOv2 (Oquab et al. 2023), from weights in the layout of the transformers library."""

import math
from typing import Any

import keras
import numpy as np

from keras_partcrf.errors import InputError
from keras_partcrf.geometry import Tensor
from keras_partcrf.layers import PatchEmbedding, PReLUConv, SubPixel, TokenGrid, TransformerBlock
from keras_partcrf.layers.patch_embedding import regridding
from keras_partcrf.models.presets import Preset
from keras_partcrf.models.trunks.pretrained import Weights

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


def dinov2(images: Tensor, preset: Preset, config: dict[str, Any], weights: Weights) -> Tensor:
    """Features with two cells to the side of a patch."""
    patch, width = config["patch_size"], config["hidden_size"]
    grid, rest = divmod(preset.crop_size, patch)
    if rest:
        raise InputError(f"`crop_size` must be a multiple of {patch}. Received: {preset.crop_size}")

    embedding = PatchEmbedding(
        width, patch, grid, name="trunk_patches", trainable=not preset.frozen_blocks
    )
    tokens = embedding(images)
    embedding.set_weights(_embedding_weights(weights, grid))
    for index in range(config["num_hidden_layers"])[: preset.trunk_depth]:
        block = TransformerBlock(
            config["num_attention_heads"],
            width * config["mlp_ratio"],
            name=f"trunk_block{index + 1}",
            trainable=index >= preset.frozen_blocks,
        )
        tokens = block(tokens)
        block.set_weights([weights[f"encoder.layer.{index}.{name}"].T for name in _BLOCK_WEIGHTS])

    patches = TokenGrid(name="trunk_grid")(tokens)
    patches = keras.layers.LayerNormalization(epsilon=1e-6, name="neck_norm")(patches)
    return PReLUConv(preset.width, 1, name="neck")(SubPixel(preset.width, name="neck_up")(patches))


def _embedding_weights(weights: Weights, grid: int) -> list[np.ndarray]:
    kernel = weights["embeddings.patch_embeddings.projection.weight"]
    bias = weights["embeddings.patch_embeddings.projection.bias"]
    first, table = np.split(weights["embeddings.position_embeddings"][0], [1])
    return [
        kernel.transpose(2, 3, 1, 0).reshape(-1, len(kernel)),
        first + weights["embeddings.cls_token"][0],
        regridding(math.isqrt(len(table)), grid) @ table + bias,
    ]
