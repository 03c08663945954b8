"""How long a run is to last, and how far it has come."""

import math
from dataclasses import dataclass

from keras_partcrf.errors import InputError

DEFAULT_MINUTES = 30.0


@dataclass
class Progress:
    """A budget of seconds or of steps, and how much of each is spent.

    A run is `unchecked` until it has judged its CRF, after its last step.
    """

    total_seconds: float | None = None
    total_steps: int | None = None
    seconds: float = 0.0
    steps: int = 0
    unchecked: bool = False

    @classmethod
    def start(cls, minutes: float | None, epochs: float | None, epoch_steps: float) -> "Progress":
        if minutes is not None and epochs is not None:
            raise InputError("Give minutes or epochs, not both")
        for name, value in ("minutes", minutes), ("epochs", epochs):
            if value is not None and not 0 < value < math.inf:
                raise InputError(f"`{name}` must be above 0. Received: {value}")
        if epochs:
            return cls(total_steps=math.ceil(epochs * epoch_steps), unchecked=True)
        return cls(total_seconds=60 * (minutes or DEFAULT_MINUTES), unchecked=True)

    def leave(self, seconds: float) -> None:
        """Keeps some of a budget of time, at most a quarter, for what follows the last step."""
        if self.total_seconds:
            self.total_seconds -= min(seconds, self.total_seconds / 4)

    @property
    def share(self) -> float:
        """The share of the budget that is spent."""
        if self.total_seconds:
            return min(self.seconds / self.total_seconds, 1.0)
        return self.steps / (self.total_steps or 1)
