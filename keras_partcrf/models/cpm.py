"""The Convolutional Pose Machine of Wei et al. (2016), with the layers of its released model."""

import keras

from keras_partcrf.errors import InputError
from keras_partcrf.geometry import Tensor
from keras_partcrf.layers import CentreMap, HeatmapHead
from keras_partcrf.models.presets import Preset
from keras_partcrf.skeleton import Skeleton
from keras_partcrf.spec import MapSet


def cpm(images: Tensor, skeleton: Skeleton, preset: Preset) -> dict[MapSet, Tensor]:
    """The belief maps of each stage. The published channel counts are those of `width` 128."""
    if preset.crop_size % 8:
        raise InputError(f"`crop_size` must be a multiple of 8. Received: {preset.crop_size}")
    if preset.crf != "none" or preset.error != "squared":
        raise InputError("A CPM's maps are not probabilities: it takes no CRF or cross-entropy")

    def convolve(x: Tensor, name: str, *layers: tuple[int, int], pool: bool = False) -> Tensor:
        for index, (size, channels) in enumerate(layers, 1):
            x = keras.layers.Conv2D(
                max(channels * preset.width // 128, 1),
                size,
                padding="same",
                activation="relu",
                kernel_initializer="he_normal",
                name=f"{name}_conv{index}",
            )(x)
            if pool:
                x = keras.layers.MaxPooling2D(3, 2, "same", name=f"{name}_pool{index}")(x)
        return x

    images = keras.layers.Rescaling(1 / 256, -0.5, name="normalize")(images)
    x = convolve(images, "stage1_image", *3 * [(9, 128)], pool=True)
    x = convolve(x, "stage1", (5, 32), (9, 512), (1, 512))
    shared = convolve(images, "shared", *3 * [(9, 128)], pool=True)
    outputs: dict[MapSet, Tensor] = {}
    for number, kinds in enumerate(preset.stages, 1):
        name = f"stage{number}"
        if outputs:
            own, beliefs = convolve(shared, f"{name}_image", (5, 32)), list(outputs.values())[-1]
            x = keras.layers.Concatenate(name=f"{name}_join")([own, beliefs])
            x = CentreMap(21 / 368, name=f"{name}_centre_map")(x)
            x = convolve(x, name, *3 * [(11, 128)], (1, 128))
        # Only the first stage lacks the centre map, and so cannot tell people apart.
        output = MapSet(name, kinds, everyone=number == 1, background=True)
        outputs[output] = HeatmapHead(len(output.parts(skeleton)), sigmoid=False, name=name)(x)
    return outputs
