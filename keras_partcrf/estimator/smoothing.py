"""The 1 Euro filter of Casiez et al. (2012)."""

import math
from typing import Any

import numpy as np

# Speeds are in box sides a second.
_RESTING_CUTOFF_HZ = 1.0
_CUTOFF_PER_SPEED = 10.0
_SPEED_CUTOFF_HZ = 2.0


class OneEuroFilter:
    """Damps the jitter of one subject's slow joints. Quick ones pass almost unchanged."""

    def __init__(self) -> None:
        self._points: np.ndarray | None = None
        self._velocity: Any = 0.0

    def __call__(self, points: np.ndarray, seconds: float, side: float) -> np.ndarray:
        """`seconds` have passed since the last call, and the subject's box has this `side`."""
        if self._points is None:
            self._points = points
        step = points - self._points
        self._velocity += _gain(_SPEED_CUTOFF_HZ, seconds) * (step / seconds - self._velocity)
        speed = np.linalg.norm(self._velocity, axis=-1, keepdims=True) / side
        gain = _gain(_RESTING_CUTOFF_HZ + _CUTOFF_PER_SPEED * speed, seconds)
        self._points = self._points + gain * step
        return self._points


def _gain(cutoff: Any, seconds: float) -> Any:
    return 1 / (1 + 1 / (2 * math.pi * cutoff * seconds))
