"""ResNets (He et al. 2016), from weights in the layout of the timm library."""

import itertools

import keras

from keras_partcrf.errors import InputError
from keras_partcrf.geometry import Tensor
from keras_partcrf.layers import PReLUConv, SubPixel
from keras_partcrf.models.presets import Preset
from keras_partcrf.models.trunks.pretrained import Weights


def resnet(images: Tensor, preset: Preset, weights: Weights) -> Tensor:
    """Features of stride 8, with the deeper levels merged into them from the top down."""
    depth = min(preset.trunk_depth, 4)
    if depth not in (2, 3, 4) or preset.crop_size % 2 ** (depth + 1):
        raise InputError(
            "A ResNet's `trunk_depth` is 2, 3 or 4, and `crop_size` a multiple of 8, 16 or 32 in "
            f"turn. Received: {depth} and {preset.crop_size}"
        )
    x = _conv_norm(images, weights, "conv1", "bn1", 2, trainable=not preset.frozen_blocks)
    x = keras.layers.ZeroPadding2D(1, name="trunk_pool_pad")(keras.ops.relu(x))
    x = keras.layers.MaxPooling2D(3, 2, name="trunk_pool")(x)
    levels, blocks = [], itertools.count()
    for level in range(1, depth + 1):
        names = (f"layer{level}.{index}" for index in itertools.count())
        for name in itertools.takewhile(lambda name: f"{name}.conv1.weight" in weights, names):
            stride = 2 if level > 1 and name.endswith(".0") else 1
            x = _block(x, weights, name, stride, trainable=next(blocks) >= preset.frozen_blocks)
        levels.append(x)

    for level in range(depth - 1, 1, -1):
        finer = levels[level - 1]
        x = SubPixel(finer.shape[-1], name=f"neck_up{level}")(x) + finer
    x = keras.layers.BatchNormalization(momentum=0.9, name="neck_norm")(x)
    return PReLUConv(preset.width, 1, name="neck")(x)


def _block(shortcut: Tensor, weights: Weights, name: str, stride: int, trainable: bool) -> Tensor:
    strides = [1, stride, 1] if f"{name}.conv3.weight" in weights else [stride, 1]
    x = shortcut
    for index, step in enumerate(strides, 1):
        x = keras.ops.relu(x) if index > 1 else x
        x = _conv_norm(x, weights, f"{name}.conv{index}", f"{name}.bn{index}", step, trainable)
    if f"{name}.downsample.0.weight" in weights:
        conv, norm = f"{name}.downsample.0", f"{name}.downsample.1"
        shortcut = _conv_norm(shortcut, weights, conv, norm, stride, trainable)
    return keras.ops.relu(x + shortcut)


def _conv_norm(
    x: Tensor, weights: Weights, conv_name: str, norm_name: str, stride: int, trainable: bool
) -> Tensor:
    kernel = weights[f"{conv_name}.weight"].transpose(2, 3, 1, 0)
    size, name = len(kernel), f"trunk_{conv_name.replace('.', '_')}"
    if stride > 1 and size > 1:
        # The weights expect equal padding on both sides, which "same" doesn't give at stride 2.
        x = keras.layers.ZeroPadding2D(size // 2, name=f"{name}_pad")(x)
    padding = "valid" if stride > 1 else "same"
    conv = keras.layers.Conv2D(
        kernel.shape[-1], size, stride, padding, use_bias=False, name=name, trainable=trainable
    )
    norm = keras.layers.BatchNormalization(
        momentum=0.9, epsilon=1e-5, name=f"{name}_norm", trainable=trainable
    )
    x = norm(conv(x))
    conv.set_weights([kernel])
    statistics = "weight", "bias", "running_mean", "running_var"
    norm.set_weights([weights[f"{norm_name}.{statistic}"] for statistic in statistics])
    return x
