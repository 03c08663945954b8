"""Checks of arguments."""

import math
from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any


def check_count(name: str, value: Any) -> int:
    if not isinstance(value, Integral) or int(value) < 1:
        raise ValueError(f"`{name}` must be an integer of at least 1. Received: {value!r}")
    return int(value)


def check_positive(name: str, value: Any, zero: bool = False) -> float:
    if not isinstance(value, Real) or not (0 < float(value) < math.inf or (zero and value == 0)):
        least = "of 0 or more" if zero else "above 0"
        raise ValueError(f"`{name}` must be a finite number {least}. Received: {value!r}")
    return float(value)


def check_alongside(
    name: str,
    shape: Sequence[int | None] | None,
    leader: str,
    leader_shape: Sequence[int | None],
    channels: Sequence[int],
) -> None:
    """Checks that maps cover the same cells as their leader, with one of these channel counts."""
    given, wanted = tuple(() if shape is None else shape), tuple(leader_shape)[:3]
    fits = all(None in (a, b) or a == b for a, b in zip(given, wanted, strict=False))
    if len(given) != 4 or not fits or given[3] not in channels:
        count = f"{channels[0]} to {channels[-1]}" if len(channels) > 1 else channels[0]
        raise ValueError(
            f"`{name}` must have the batch, height and width of `{leader}`, {wanted}, and {count} "
            f"channels. Received: {None if shape is None else f'shape {given}'}"
        )


def check_choice(name: str, value: Any, choices: Sequence[str]) -> str:
    if value not in choices:
        raise ValueError(f"`{name}` must be one of {tuple(choices)}. Received: {value!r}")
    return value
