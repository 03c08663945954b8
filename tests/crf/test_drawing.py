"""Figure 6."""

import numpy as np
import pytest
from PIL import Image

from keras_partcrf.drawing.crf import draw_heatmaps, draw_influence, draw_kernels
from keras_partcrf.layers.crf import AppearanceKernel, MeanFieldPartCRF, PositionKernel

NAMES = ["head", r"$\not{math$", "tail"]


@pytest.fixture
def layer():
    """Part 1 expects part 0 at 9 cells to its right and 18 above it, and nothing else acts."""
    layer = MeanFieldPartCRF(kernels=[PositionKernel(1, max_shift=24)], pairs=[(0, 1)])
    layer.build((None, None, None, 3))
    layer.kernels[0].set_gaussians([9, -18], 9 * np.eye(2))
    layer.kernels[0].set_compatibilities(np.array([[0], [0.5]]))
    return layer


def test_influence_has_a_row_for_each_source(layer, tmp_path):
    axes = draw_influence(layer, NAMES, tmp_path / "a.png").axes[0]
    expected = [[-1, 0, -1], [0.5, -1, -1], [-1, -1, -1]]
    np.testing.assert_allclose(axes.images[0].get_array().filled(-1), expected, rtol=1e-5)
    assert [label.get_text() for label in axes.get_yticklabels()] == NAMES
    with Image.open(tmp_path / "a.png") as image:
        assert image.format == "PNG"


def test_the_strongest_kernel_comes_first_and_peaks_at_its_mean(layer, tmp_path):
    axes = draw_kernels(layer, NAMES, tmp_path / "a.png").axes[0]
    assert axes.get_title() == f"{NAMES[1]}\n→ head"
    values, (left, right, bottom, top) = axes.images[0].get_array(), axes.images[0].get_extent()
    row, column = np.array(np.unravel_index(values.argmax(), values.shape)) / (len(values) - 1)
    peak = left + column * (right - left), top + row * (bottom - top)
    np.testing.assert_allclose([*peak, values.max()], [9, -18, 0.5], rtol=0.02)


def test_a_layer_without_position_kernels_says_so(tmp_path):
    layer = MeanFieldPartCRF(kernels=[AppearanceKernel()])
    layer.build((None, None, None, 3))
    assert "no position kernels" in draw_kernels(layer, NAMES, tmp_path / "a.png").get_suptitle()


def test_heatmaps_show_the_part_that_changed_most(tmp_path):
    picture, (before, after) = np.zeros((32, 40, 3), "uint8"), np.zeros((2, 8, 10, 3))
    after[2, 3] = 0.1, 0.9, 0.2
    figure = draw_heatmaps(picture, before, after, NAMES, tmp_path / "a.png", count=1)
    titles = [f"{NAMES[1]}\nbefore, peak 0.00", f"{NAMES[1]}\nafter, peak 0.90"]
    assert [axes.get_title() for axes in figure.axes] == titles
    with pytest.raises(ValueError, match=r"`names` must name 3 parts. Received: 2"):
        draw_heatmaps(picture, before, after, NAMES[:2], tmp_path / "a.png")
