"""The two mean-field recurrences: over where each part is, and over each cell (Eq. 5 and 6)."""

from collections.abc import Callable, Sequence

from keras import ops

from keras_partcrf.geometry import Tensor
from keras_partcrf.layers.crf.kernel import Messages

EPSILON = 1e-6
"""Keeps the logit of a heatmap of 0 or 1 finite, at 13.8."""

_CELLS = (1, 2)


def odds_of(heatmaps: Tensor) -> Tensor:
    """V / (1 - V). Its logarithm is the unary U of section 3.5."""
    return (heatmaps + EPSILON) / ((1 - heatmaps) + EPSILON)


def sigmoid_mean_field(heatmaps: Tensor, kernels: Sequence[Messages], iterations: int) -> Tensor:
    """Eq. 6, the recurrence over Eq. 5: Q = sigmoid(U + sum of b (K * 1) + a (K * Q))."""
    beliefs = heatmaps
    constants: list[Tensor] = [kernel.constant for kernel in kernels]
    fixed = sum(constants, ops.log(odds_of(heatmaps)))
    for _ in range(iterations):
        beliefs = ops.sigmoid(sum((kernel.send(beliefs) for kernel in kernels), fixed))
    return beliefs


def softmax_mean_field(
    heatmaps: Tensor,
    kernels: Sequence[Messages],
    iterations: int,
    weigh: Callable[[Tensor], Tensor],
) -> Tensor:
    """Each part is in one cell or absent: Q = presence softmax(weigh(U) + sum of a (K * Q)).

    Given that at most one of a map's cells is on, the odds that one is are the sum of their odds.
    Messages move those odds about the map and leave their sum as it is.
    """
    odds = odds_of(heatmaps)
    total = ops.sum(odds, _CELLS, keepdims=True)
    unaries = weigh(ops.log(odds))
    beliefs = odds * (1 / (1 + total))
    for _ in range(iterations):
        logits = sum((kernel.send(beliefs) for kernel in kernels), unaries)
        shares = ops.exp(logits - ops.stop_gradient(ops.max(logits, _CELLS, keepdims=True)))
        scale = total / ops.sum(shares, _CELLS, keepdims=True)
        beliefs = shares * (scale / (1 + total))
    odds = shares * scale
    return odds / (1 + odds)
