"""What keeps a long run from learning a small set by heart. None of it is saved with the model."""

from typing import Any

import keras
from keras import ops

from keras_partcrf.geometry import Tensor
from keras_partcrf.layers import TransformerBlock
from keras_partcrf.models.optimizer import FineTuningAdam

BLOCKS = 12
_MOST_SKIPPED = 0.15  # Of the crops, by the last block. Earlier blocks are skipped less.
_RATE_PER_BLOCK = 0.87
_OCCLUDED = 0.5
_OCCLUDER_SIDES = (0.1, 0.35)


def depth(name: str) -> int:
    """The number of the trunk's block in a layer's name or a weight's path, or else 0."""
    return int(name.partition("trunk_block")[2].split("/")[0] or 0)


class LayerwiseAdam(FineTuningAdam):
    """Each block learns more slowly than the one after it."""

    def build(self, variables: list[keras.Variable]) -> None:
        super().build(variables)
        self._rates = [
            rate * _RATE_PER_BLOCK ** (BLOCKS - depth(x.path)) if "trunk_" in x.path else rate
            for rate, x in zip(self._rates, variables, strict=True)
        ]

    def update_step(self, gradient: Tensor, variable: Tensor, learning_rate: Tensor) -> None:
        # One overflow in 16 bits would otherwise end the run.
        gradient = ops.where(ops.isfinite(gradient), gradient, 0.0)
        super().update_step(gradient, variable, learning_rate)


class Occluders(keras.layers.Layer):
    """Covers a rectangle of some crops with the next crop's pixels, turned upside down."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(autocast=False, **kwargs)
        self.seeds = keras.random.SeedGenerator()

    def call(self, crops: Tensor) -> Tensor:
        def between(low: float, high: float, axes: int = 2) -> Tensor:
            return keras.random.uniform((crops.shape[0], axes, 1), low, high, "float32", self.seeds)

        places = ops.linspace(0.0, 1.0, crops.shape[1])
        inside = ops.abs(places - between(0.15, 0.85)) < between(*_OCCLUDER_SIDES) / 2
        covered = inside[:, 0, :, None] & inside[:, 1, None, :] & (between(0, 1, 1) < _OCCLUDED)
        return ops.where(covered[..., None], ops.roll(crops, 1, axis=0)[:, ::-1], crops)

    def compute_output_spec(self, crops: Tensor) -> keras.KerasTensor:
        return keras.KerasTensor(crops.shape, crops.dtype)


class StochasticDepth(keras.layers.Layer):
    """From a block's input and output to one of them, by chance (Huang et al. 2016)."""

    def __init__(self, skipped: float, **kwargs: Any) -> None:
        super().__init__(autocast=False, **kwargs)
        self.skipped, self.seeds = skipped, keras.random.SeedGenerator()

    def call(self, tokens: list[Tensor]) -> Tensor:
        before, after = (ops.cast(x, "float32") for x in tokens)
        kept = keras.random.uniform((before.shape[0], 1, 1), seed=self.seeds) >= self.skipped
        change = ops.where(kept, (after - before) / (1 - self.skipped), 0.0)
        return ops.cast(before + change, tokens[1].dtype)

    def compute_output_spec(self, tokens: list[Tensor]) -> keras.KerasTensor:
        return keras.KerasTensor(tokens[1].shape, tokens[1].dtype)


def regularized(joined: keras.Model) -> keras.Model:
    """A phase's joined model on the same weights, with occluded crops and skipped blocks."""

    def call(layer: keras.Layer, *inputs: Any, **options: Any) -> Any:
        if layer.name == "normalize" and inputs[0] is not views:
            inputs = (Occluders()(inputs[0]),)
        outputs = layer(*inputs, **options)
        if not isinstance(layer, TransformerBlock):
            return outputs
        return StochasticDepth(_MOST_SKIPPED * depth(layer.name) / BLOCKS)([inputs[0], outputs])

    inputs = tuple(keras.Input(x.shape[1:]) for x in joined.inputs)
    views = inputs[-1]
    return keras.models.clone_model(joined, inputs, clone_function=lambda x: x, call_function=call)
