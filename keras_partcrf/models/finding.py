"""The finder: a detection head on a pose model's own trunk, which sees a whole image at once."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import keras

from keras_partcrf.errors import InputError
from keras_partcrf.geometry import Tensor
from keras_partcrf.layers import (
    Finder,
    PatchEmbedding,
    PickPatches,
    ReturnPatches,
    TransformerBlock,
)
from keras_partcrf.models.variants import with_ending
from keras_partcrf.spec import FINDER, KEYPOINTS, PoseSpec

_MOST_BLOCKS = 8  # More find little better, and cost as much each.
_COARSEST_STRIDE = 32


def with_finder(model: keras.Model, view_size: int, width: int = 128) -> keras.Model:
    """A cascade with an untrained finder, sharing the model's weights. `training.train` fits it.

    Args:
        model: A pose model from `build`.
        view_size: The side of the finder's view, which is rounded down to the trunk's stride.
        width: Channels of the finder's convolutions.

    Example:
        >>> PoseSpec.of(with_finder(model, view_size=128)).view_size
        128
    """
    blocks = [layer.name for layer in model.layers if isinstance(layer, TransformerBlock)]
    names = [layer.name for layer in model.layers]
    sources = [name for name in ("trunk_conv3_3", "neck") if name in names]
    if blocks:
        last = min(len(blocks), _MOST_BLOCKS)
        sources = list(dict.fromkeys([blocks[(last - 1) // 2], blocks[last - 1]]))
    if not sources:
        raise InputError("Only a cascade can have a finder. Set `view_size` to 0")
    patches = (x.patch_size for x in model.layers if isinstance(x, PatchEmbedding))
    stride = next(patches, _COARSEST_STRIDE)
    spec = replace(PoseSpec.of(model), view_size=max(view_size // stride, 2) * stride)
    finder = Finder(sources, width)
    finder.build([model.get_layer(name).output.shape for name in sources])
    return with_ending(model, spec, finder=finder)


def finder_of(model: keras.Model) -> keras.Model | None:
    """The network from [B, view_size, view_size, 3] views to the maps of the model's `Finder`.

    Args:
        model: A pose model. One with no finder gives None.

    Example:
        >>> finder_of(with_finder(model, view_size=128)).input.shape
        (None, 128, 128, 3)
    """
    finder, size = model.get_layer(KEYPOINTS).finder, PoseSpec.of(model).view_size
    if not finder:
        return None
    views = keras.Input((size, size, 3), name="views")
    return keras.Model(views, finder(_features(model, finder.sources, views)), name=FINDER)


def _features(model: keras.Model, sources: Sequence[str], views: Tensor) -> list[Tensor]:
    """The outputs of the named layers, with no patch passed over."""
    outputs = {}

    def call(layer: keras.Layer, *inputs: Any, **options: Any) -> Any:
        if isinstance(layer, PickPatches):
            return [inputs[0][0], inputs[0][0]]
        if isinstance(layer, ReturnPatches):
            return inputs[0][1]
        outputs[layer.name] = layer(*inputs, **options)
        return outputs[layer.name]

    first_stage = keras.Model(model.input, model.output[PoseSpec.of(model).stages[0]])
    keras.models.clone_model(first_stage, views, clone_function=lambda x: x, call_function=call)
    return [outputs[name] for name in sources]
