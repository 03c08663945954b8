"""From heatmaps back to points."""

import math
from collections.abc import Sequence

import numpy as np
from keras import ops

from keras_partcrf.geometry import Tensor

_WINDOW = np.array([-1, 0, 1], "int32")


def decode_heatmaps(heatmaps: Tensor) -> tuple[Tensor, Tensor]:
    """Each map's peak: [B, H, W, P] to x and y in cells, [B, P, 2], and its height, [B, P].

    A Gaussian's logarithm is a parabola, so three cells an axis place the peak exactly.

    Args:
        heatmaps: Maps of any height and width, from 0 to 1.

    Example:
        >>> maps = heatmap_targets(np.array([[[4.25, 9.5]]]), Skeleton(["snout"]), size=16)
        >>> points, heights = decode_heatmaps(maps)
        >>> np.round(points, 2).tolist()
        [[[4.25, 9.5]]]
    """
    height, width, parts = heatmaps.shape[1:]
    cells = ops.reshape(ops.cast(heatmaps, "float32"), (-1, height * width, parts))
    cells = ops.transpose(cells, (0, 2, 1))
    # Keras's argmax needs an op that LiteRT lacks.
    heights, peak = (x[..., 0] for x in ops.top_k(cells, 1))
    peak_y = peak // width
    peak_x = peak - peak_y * width
    x, y = ops.clip(peak_x, 1, width - 2), ops.clip(peak_y, 1, height - 2)
    around = (y * width + x)[..., None] + (_WINDOW[:, None] * width + _WINDOW).ravel()
    window = ops.reshape(
        take_from_rows(ops.reshape(cells, (-1, height * width)), ops.reshape(around, (-1, 9))),
        (-1, parts, 3, 3),
    )
    window = ops.maximum(window, 1e-12)
    points = [
        _vertex(ops.sum(window, axis=-2), x, peak_x),
        _vertex(ops.sum(window, axis=-1), y, peak_y),
    ]
    return ops.stack(points, axis=-1), ops.clip(heights, 0.0, 1.0)


def take_from_rows(rows: Tensor, places: Tensor) -> Tensor:
    """[B, K, ...] items of [B, N, ...] rows. `take_along_axis` gives LiteRT int64s to warn of."""
    firsts = ops.arange(ops.shape(rows)[0], dtype="int32")[:, None] * rows.shape[1]
    return ops.take(ops.reshape(rows, (-1, *rows.shape[2:])), firsts + places, axis=0)


def blurred(heatmaps: Tensor, sigmas: Sequence[float]) -> Tensor:
    """Each of [B, H, W, P] maps under its own Gaussian, which steadies a wide, rough peak."""
    reach = math.ceil(2.5 * max(sigmas))
    taps = np.exp(-0.5 * (np.arange(-reach, reach + 1)[:, None] / sigmas) ** 2)
    taps = (taps / taps.sum(axis=0)).astype("float32")[..., None]
    for kernel in taps[:, None], taps[None]:
        heatmaps = ops.depthwise_conv(heatmaps, kernel, padding="same", data_format="channels_last")
    return heatmaps


def _vertex(profile: Tensor, middle: Tensor, peak: Tensor) -> Tensor:
    """The top of the parabola through a 3-cell profile's logarithm, kept near the peak cell."""
    before, centre, after = ops.unstack(ops.log(profile), 3, axis=-1)
    curvature = ops.maximum(2 * centre - before - after, 1e-6)
    vertex = ops.cast(middle, "float32") + (after - before) / (2 * curvature)
    peak = ops.cast(peak, "float32")
    return ops.minimum(ops.maximum(vertex, peak - 0.75), peak + 0.75)
