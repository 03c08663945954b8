"""The multi-level body part detector (section 3.3, Figure 3)."""

import keras

from keras_partcrf.geometry import Tensor
from keras_partcrf.layers import CentreMap, HeatmapHead, PReLUConv
from keras_partcrf.models.presets import Preset
from keras_partcrf.models.trunks import trunk
from keras_partcrf.skeleton import Skeleton
from keras_partcrf.spec import MapSet


def cascade(images: Tensor, skeleton: Skeleton, preset: Preset) -> dict[MapSet, Tensor]:
    """The heatmaps of the trunk, if it has any, and of each stage that has a loss.

    A cascaded stage takes the shared features and the last stage's maps. A sequential one takes
    the last stage's features alone.
    """
    shared, finer, outputs = trunk(images, preset)
    features = shared
    for number, kinds in enumerate(preset.stages, 1):
        name, last = f"stage{number}", number == len(preset.stages)
        if last:
            features = CentreMap(name="centre_map")(features)
        for index, size in enumerate(preset.stage_kernels, 1):
            conv = PReLUConv(preset.width, size, preset.weight_decay, name=f"{name}_conv{index}")
            features = conv(features)
        output = MapSet(name, kinds, everyone=not last)
        heatmaps = HeatmapHead(len(output.parts(skeleton)), finer, name=name)(features)
        if last or preset.intermediate_losses:
            outputs[output] = heatmaps
        if preset.cascaded and not last:
            # Brings the maps to the features' resolution.
            encode = keras.layers.Conv2D(
                32, finer, finer, kernel_initializer="he_normal", name=f"{name}_maps"
            )
            features = keras.layers.Concatenate(name=f"{name}_join")([shared, encode(heatmaps)])
    return outputs
