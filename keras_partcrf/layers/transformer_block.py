from typing import Any

import keras
from keras import ops

from keras_partcrf.geometry import Tensor
from keras_partcrf.layers.fusing import fusable


@fusable
def _normalize(x: Tensor, gain: Tensor, bias: Tensor) -> Tensor:
    wide = ops.cast(x, "float32")
    centred = wide - ops.mean(wide, axis=-1, keepdims=True)
    unit = centred * ops.rsqrt(ops.mean(ops.square(centred), axis=-1, keepdims=True) + 1e-6)
    return ops.cast(unit, x.dtype) * gain + bias


@fusable
def _biased_gelu(x: Tensor, bias: Tensor) -> Tensor:
    return ops.gelu(x + bias, approximate=True)


@fusable
def _softmax(x: Tensor) -> Tensor:
    return ops.softmax(x)


@fusable
def _add_branch(x: Tensor, branch: Tensor, bias: Tensor, gain: Tensor) -> Tensor:
    return x + (branch + bias) * gain


@keras.saving.register_keras_serializable(package="keras_partcrf")
class TransformerBlock(keras.layers.Layer):
    """Self-attention and a perceptron, each normalised first and scaled after, as in DINOv2.

    Args:
        heads: Attention heads.
        hidden_width: Channels inside the perceptron.

    Call shapes: [B, tokens, width] to the same.

    Example:
        >>> TransformerBlock(heads=2, hidden_width=64)(np.zeros((2, 17, 32))).shape
        TensorShape([2, 17, 32])
    """

    def __init__(self, heads: int, hidden_width: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.heads = heads
        self.hidden_width = hidden_width

    def build(self, shape: tuple[int, ...]) -> None:
        width = shape[-1]
        self.attention_norm = self._affine("attention_norm", (width,), "ones")
        self.query = self._affine("query", (width, width))
        self.key = self._affine("key", (width, width))
        self.value = self._affine("value", (width, width))
        self.mix = self._affine("mix", (width, width))
        self.attention_gain = self.add_weight((width,), "ones", name="attention_gain")
        self.perceptron_norm = self._affine("perceptron_norm", (width,), "ones")
        self.expand = self._affine("expand", (width, self.hidden_width))
        self.reduce = self._affine("reduce", (self.hidden_width, width))
        self.perceptron_gain = self.add_weight((width,), "ones", name="perceptron_gain")

    def _affine(
        self, name: str, shape: tuple[int, ...], initializer: str = "glorot_uniform"
    ) -> list[Any]:
        return [
            self.add_weight(shape, initializer, name=f"{name}_kernel"),
            self.add_weight(shape[-1:], "zeros", name=f"{name}_bias"),
        ]

    def call(self, tokens: Tensor, training: bool | None = None) -> Tensor:
        count, width = tokens.shape[1:]
        x = ops.reshape(tokens, (-1, width))
        attended = self._attend(_normalize(x, *self.attention_norm, fuse=training), count, training)
        branch = ops.matmul(attended, self.mix[0])
        x = _add_branch(x, branch, self.mix[1], self.attention_gain, fuse=training)
        hidden = ops.matmul(_normalize(x, *self.perceptron_norm, fuse=training), self.expand[0])
        branch = ops.matmul(_biased_gelu(hidden, self.expand[1], fuse=training), self.reduce[0])
        x = _add_branch(x, branch, self.reduce[1], self.perceptron_gain, fuse=training)
        return ops.reshape(x, (-1, count, width))

    def _attend(self, x: Tensor, count: int, training: bool | None) -> Tensor:
        depth = x.shape[-1] // self.heads

        def by_head(kernel: Tensor, bias: Tensor) -> Tensor:
            projected = ops.reshape(ops.matmul(x, kernel) + bias, (-1, count, self.heads, depth))
            return ops.transpose(projected, (0, 2, 1, 3))

        affinity = ops.einsum("bhqd,bhkd->bhqk", by_head(*self.query), by_head(*self.key))
        attended = ops.matmul(_softmax(affinity * depth**-0.5, fuse=training), by_head(*self.value))
        return ops.reshape(ops.transpose(attended, (0, 2, 1, 3)), (-1, x.shape[-1]))

    def compute_output_shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        return shape

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"heads": self.heads, "hidden_width": self.hidden_width}
