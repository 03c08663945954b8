"""The shared features of the cascade: the paper's, from scratch, or a pretrained network's."""

from typing import NamedTuple

import keras

from keras_partcrf.errors import InputError
from keras_partcrf.geometry import Tensor
from keras_partcrf.layers import Backbone, PReLUConv, SubPixel
from keras_partcrf.models.presets import PAPER_TRUNK, Preset
from keras_partcrf.models.trunks.dinov2 import dinov2
from keras_partcrf.models.trunks.pretrained import read_pretrained
from keras_partcrf.models.trunks.resnet import resnet
from keras_partcrf.spec import MapSet

_IMAGENET_MEAN = (123.675, 116.28, 103.53)
_IMAGENET_DEVIATION = (58.395, 57.12, 57.375)


class Trunk(NamedTuple):
    """Shared features, how many times finer the heatmaps should be, and any maps of its own."""

    features: Tensor
    finer: int
    maps: dict[MapSet, Tensor]


def trunk(images: Tensor, preset: Preset) -> Trunk:
    """The trunk on RGB images of 0 to 255."""
    if not isinstance(preset.trunk, str):
        return Trunk(_own(images, preset), 2, {})
    images = keras.layers.Rescaling(
        [1 / deviation for deviation in _IMAGENET_DEVIATION],
        [
            -mean / deviation
            for mean, deviation in zip(_IMAGENET_MEAN, _IMAGENET_DEVIATION, strict=True)
        ],
        name="normalize",
    )(images)
    if preset.trunk == PAPER_TRUNK:
        return Trunk(_paper(images, preset), 1, {})
    config, weights = read_pretrained(preset.trunk)
    try:
        if config.get("model_type") == "dinov2":
            features, maps = dinov2(images, preset, config, weights)
            return Trunk(features, 2, maps)
        if config.get("architecture") in ("resnet18", "resnet34", "resnet50", "resnet101"):
            return Trunk(resnet(images, preset, weights), 2, {})
    except KeyError as error:
        raise InputError(f"{preset.trunk}: the trunk's files lack {error}") from None
    raise InputError(f"{preset.trunk}: a trunk must be a DINOv2 (transformers) or a ResNet (timm)")


def _own(images: Tensor, preset: Preset) -> Tensor:
    """A user's network, with its features brought to a stride of about 8."""
    try:
        features = Backbone(preset.trunk, name="trunk_own")(images)
    except ValueError as error:
        raise InputError(
            f"`trunk` cannot take crops of {preset.crop_size} pixels. {error}"
        ) from None
    if len(getattr(features, "shape", ())) != 4:
        raise InputError(
            "`trunk` must give one [batch, height, width, channels] feature map, as with "
            f"`include_top=False`. Received: {features}"
        )
    features = keras.layers.LayerNormalization(epsilon=1e-6, name="neck_norm")(features)
    factor = max(round(preset.crop_size / features.shape[1] / 8), 1)
    cells = SubPixel(preset.width, factor, name="neck_up")(features)
    return PReLUConv(preset.width, 1, name="neck")(cells)


def _paper(features: Tensor, preset: Preset) -> Tensor:
    """Section 3.3: convolutions with PReLU, and only two poolings."""
    if preset.crop_size % 4:
        raise InputError(f"`crop_size` must be a multiple of 4. Received: {preset.crop_size}")
    for level, widths in enumerate([(0.5, 0.5), (1, 1), (2, 2, 1)], 1):
        if level > 1:
            features = keras.layers.MaxPooling2D(name=f"trunk_pool{level - 1}")(features)
        for index, share in enumerate(widths, 1):
            filters, name = round(share * preset.width), f"trunk_conv{level}_{index}"
            features = PReLUConv(filters, 3, preset.weight_decay, name=name)(features)
    return features
