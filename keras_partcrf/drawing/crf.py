"""Figure 6: who influences whom, the kernels, and heatmaps before and after the CRF."""

from __future__ import annotations

import math
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.figure import Figure

if TYPE_CHECKING:
    from keras_partcrf.layers.crf import MeanFieldPartCRF

# Part names are users' text, in which a dollar sign is not mathematics.
_PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False, "fontsize": 8}
_KERNEL_SAMPLES = 81


def draw_influence(layer: MeanFieldPartCRF, names: Sequence[str], path: str | Path) -> Figure:
    """Draws `layer.influence()` into a PNG file, with grey where there is no pair."""
    influence = layer.influence()
    _check_names(names, len(influence))
    unpaired = np.ones(influence.shape, bool)
    for kernel in layer.kernels:
        unpaired[kernel.graph.sources, kernel.graph.targets] = False

    side = 3 + 0.25 * len(names)
    figure = Figure((side + 1, side), layout="constrained")
    axes = figure.subplots()
    shown = np.ma.masked_array(influence, unpaired)
    image = axes.imshow(shown, vmin=0, vmax=influence.max() or 1, cmap="viridis")
    axes.set_xticks(range(len(names)), names, rotation=90, **_PLAIN)
    axes.set_yticks(range(len(names)), names, **_PLAIN)
    axes.set(xlabel="Target", ylabel="Source", title="Who influences whom", facecolor="0.85")
    figure.colorbar(image, label="Sum of |coupling|", shrink=0.7)
    return _save(figure, path)


def draw_kernels(
    layer: MeanFieldPartCRF, names: Sequence[str], path: str | Path, count: int = 24
) -> Figure:
    """Draws the position kernels of the `count` strongest pairs into a PNG file.

    A panel shows what a source at the cross adds to its target's logits. Other kinds of kernel
    change with the picture, and are left out.
    """
    influence = layer.influence()
    _check_names(names, len(influence))
    kernels = [kernel for kernel in layer.position_kernels if kernel.directed_pairs]
    reach = max((kernel.reach(widths=2) for kernel in kernels), default=1)
    steps = np.linspace(-reach, reach, _KERNEL_SAMPLES)
    displacements = np.stack(np.meshgrid(steps, steps), axis=-1).reshape(-1, 2)
    sums: dict[tuple[int, int], np.ndarray] = {}
    for kernel in kernels:
        for pair, values in zip(kernel.directed_pairs, kernel.evaluate(displacements), strict=True):
            sums[pair] = sums.get(pair, 0) + values.reshape(len(steps), len(steps))
    strongest = sorted(sums, key=lambda pair: -np.abs(sums[pair]).max())[:count]

    figure, panels = _panels(len(strongest), columns=6, size=(2.0, 2.3))
    figure.suptitle(
        f"Red attracts and blue repels. Panels are {2 * reach:.0f} cells wide."
        if strongest
        else "This CRF has no position kernels."
    )
    for (source, target), axes in zip(strongest, panels, strict=True):
        values = sums[source, target]
        limit, extent = np.abs(values).max() or 1, (-reach, reach, reach, -reach)
        axes.imshow(values, cmap="RdBu_r", vmin=-limit, vmax=limit, extent=extent)
        axes.plot(0, 0, "k+")
        axes.set_title(f"{names[source]}\n→ {names[target]}", **_PLAIN)
    return _save(figure, path)


def draw_heatmaps(
    picture: np.ndarray,
    before: np.ndarray,
    after: np.ndarray,
    names: Sequence[str],
    path: str | Path,
    count: int = 6,
) -> Figure:
    """Draws the `count` heatmaps that the CRF changed most, over a picture, into a PNG file.

    Args:
        picture: RGB, 0 to 255 in integers or 0 to 1 in floats. The heatmaps cover all of it.
        before: [H,W,P], the layer's input.
        after: [H,W,P], its output.
        names: Of the P parts.
        path: Of the file.
        count: How many parts to show.
    """
    before, after = np.asarray(before, "float32"), np.asarray(after, "float32")
    if before.ndim != 3 or before.shape != after.shape:
        raise ValueError(
            "`before` and `after` must both be [height, width, parts]. "
            f"Received: shapes {before.shape} and {after.shape}"
        )
    _check_names(names, before.shape[-1])
    parts = np.argsort(-np.abs(after - before).max(axis=(0, 1)), kind="stable")[:count]
    figure, panels = _panels(2 * len(parts), columns=len(parts), size=(2.2, 2.5))
    shown = [(part, *row) for row in (("before", before), ("after", after)) for part in parts]
    for (part, when, maps), axes in zip(shown, panels, strict=True):
        heat = np.clip(maps[..., part], 0, 1)
        extent = axes.imshow(picture, cmap="gray").get_extent()
        axes.imshow(
            heat, "inferno", vmin=0, vmax=1, alpha=0.7, extent=extent, interpolation="bilinear"
        )
        axes.set_title(f"{names[part]}\n{when}, peak {heat.max():.2f}", **_PLAIN)
    return _save(figure, path)


def _panels(count: int, columns: int, size: tuple[float, float]) -> tuple[Figure, list[Any]]:
    columns = max(columns, 1)
    rows = math.ceil(count / columns)
    figure = Figure((size[0] * columns, size[1] * rows + 0.4), layout="constrained")
    panels = [figure.add_subplot(rows, columns, n + 1, xticks=[], yticks=[]) for n in range(count)]
    return figure, panels


def _check_names(names: Sequence[str], parts: int) -> None:
    if len(names) != parts:
        raise ValueError(f"`names` must name {parts} parts. Received: {len(names)} names")


def _save(figure: Figure, path: str | Path) -> Figure:
    figure.savefig(path, format="png", dpi=100)
    return figure
