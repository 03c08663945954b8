from typing import Any

import keras
from keras import ops

from keras_partcrf.geometry import Tensor


def _in_trunk(variable: keras.Variable) -> bool:
    return "trunk_" in variable.path or hasattr(variable, "in_trunk")


@keras.saving.register_keras_serializable(package="keras_partcrf")
class FineTuningAdam(keras.optimizers.Adam):
    """Adam that starts gently and moves a pretrained trunk (backbone) more slowly than the rest.

    Args:
        trunk_rate: Multiplies the learning rate of layers whose names start with `trunk_`, and of
            a `Backbone`.
        warmup_steps: The rate rises linearly over this many first steps.
        **kwargs: As for `keras.optimizers.Adam`.

    Example:
        >>> optimizer = FineTuningAdam(trunk_rate=0.03, warmup_steps=50, learning_rate=3e-3)
    """

    def __init__(self, trunk_rate: float = 1.0, warmup_steps: int = 0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.trunk_rate = trunk_rate
        self.warmup_steps = warmup_steps

    def build(self, variables: list[keras.Variable]) -> None:
        super().build(variables)
        self._rates = [self.trunk_rate if _in_trunk(x) else 1.0 for x in variables]

    def update_step(self, gradient: Tensor, variable: Tensor, learning_rate: Tensor) -> None:
        step = ops.cast(self.iterations + 1, "float32")
        warmth = ops.minimum(step / max(self.warmup_steps, 1), 1.0)
        rate = self._rates[self._get_variable_index(variable)]
        super().update_step(gradient, variable, learning_rate * warmth * rate)

    def get_config(self) -> dict[str, Any]:
        own = {"trunk_rate": self.trunk_rate, "warmup_steps": self.warmup_steps}
        return super().get_config() | own
