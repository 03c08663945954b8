"""The layer against a brute-force transcription of Eq. 4 and 5."""

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st

from keras_partcrf.layers.crf import (
    AppearanceKernel,
    DisplacementKernel,
    MeanFieldPartCRF,
    PositionKernel,
)
from keras_partcrf.layers.crf.kernel import Evidence
from tests.crf import reference
from tests.crf.reference import logit, random_crf, random_heatmaps


def relative_error(actual, expected):
    return np.linalg.norm(actual - expected) / np.linalg.norm(expected)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"tied": True},
        {"self_pairs": True, "iterations": 1},
        {"tied": True, "self_pairs": True, "iterations": 5},
        {"pairs": "star"},
        {"pairs": "tree"},
        {"pairs": [(2, 0)]},
    ],
    ids=str,
)
@pytest.mark.parametrize("training", [True, False])
def test_spectral_way_equals_equation_5(options, training):
    layer, terms = random_crf(11, 14, 4, **options)
    heatmaps = random_heatmaps(2, 11, 14, 4)
    expected = np.stack([reference.mean_field(x, terms, layer.iterations) for x in heatmaps])
    assert np.abs(expected - heatmaps).max() > 0.05
    np.testing.assert_allclose(layer(heatmaps, training=training), expected, rtol=0, atol=1e-3)


@settings(max_examples=12)
@given(st.integers(1, 20), st.integers(1, 20), st.integers(2, 4), st.integers(0, 999))
def test_spectral_way_equals_equation_5_at_any_size(height, width, parts, seed):
    layer, terms = random_crf(height, width, parts, seed)
    heatmaps = random_heatmaps(1, height, width, parts, seed=seed)
    expected = reference.mean_field(heatmaps[0], terms, 3)
    np.testing.assert_allclose(layer(heatmaps)[0], expected, rtol=0, atol=1e-3)


@pytest.mark.parametrize("iterations", [1, 3])
@pytest.mark.parametrize("options", [{}, {"tied": True, "pairs": "star"}], ids=str)
def test_lattice_messages_are_within_15_percent_of_equation_5(iterations, options):
    layer, terms = random_crf(14, 17, 3, filtering="lattice", iterations=iterations, **options)
    heatmaps = random_heatmaps(2, 14, 17, 3)
    for actual, image in zip(layer(heatmaps), heatmaps, strict=True):
        expected = reference.mean_field(image, terms, iterations)
        assert relative_error(logit(actual) - logit(image), logit(expected) - logit(image)) < 0.15


@pytest.mark.parametrize("filtering", ["spectral", "lattice"])
@pytest.mark.parametrize("widths", ["narrowest", "widest", "thinnest"])
@pytest.mark.parametrize("direction", [(1, 1), (-1, 1), (0, -1)], ids=str)
def test_one_message_at_the_default_bounds(filtering, widths, direction):
    kernel = PositionKernel(filtering=filtering)
    MeanFieldPartCRF(kernels=[kernel]).build((None, 64, 64, 2))
    low, high = kernel.min_width, kernel.max_width
    sigmas = {"narrowest": [low, low], "widest": [high, high], "thinnest": [low, high]}[widths]
    axes = np.array([[0.8, -0.6], [0.6, 0.8]])
    mean, covariance = kernel.max_shift * np.array(direction), axes * np.square(sigmas) @ axes.T
    kernel.set_gaussians(mean, covariance)
    kernel.set_compatibilities(np.array([[1.0, 0, 0, 0], [0, 0, 0, 0]]))

    # Single cells have every frequency, and those in the corners are the first to wrap round.
    cells = [(0, 0), (63, 63), (0, 63), (63, 0), (8, 55), (55, 9), (7, 6)]
    beliefs = np.zeros((len(cells), 64, 64, 2), "float32")
    for image, (x, y) in zip(beliefs, cells, strict=True):
        image[y, x, 0] = 1
    offsets = reference.positions(64, 64) - np.array(cells)[:, None] - mean
    expected = reference.gaussian(offsets, covariance).reshape(-1, 64, 64)
    actual = kernel.prepare(Evidence(beliefs, None, None), False).send(beliefs).numpy()

    assert not actual[..., 0].any()
    if filtering == "spectral":
        np.testing.assert_allclose(actual[..., 1], expected, rtol=0, atol=1e-3)
    else:
        assert relative_error(actual[..., 1], expected) < 0.15


def test_a_kernel_narrower_than_a_cell_is_still_exact():
    kernel = PositionKernel(1, min_width=0.5, max_width=1, max_shift=2)
    MeanFieldPartCRF(kernels=[kernel]).build((None, None, None, 2))
    kernel.set_gaussians([0.3, -1.5], 0.25 * np.eye(2))
    kernel.set_compatibilities(1.0)
    beliefs = random_heatmaps(1, 6, 7, 2)
    actual = kernel.prepare(Evidence(beliefs, None, None), False).send(beliefs)
    matrix = reference.kernel_matrix(6, 7, [0.3, -1.5], 0.25 * np.eye(2))
    np.testing.assert_allclose(
        np.ravel(actual[..., 1]), matrix @ beliefs[..., 0].ravel(), atol=1e-3
    )


def check_image_kernel(kernel, matrix_of, tied, **inputs):
    """Compares with Eq. 5, where `matrix_of(image, pair's index)` is the exact kernel."""
    heatmaps = random_heatmaps(2, 12, 15, 3)
    layer = MeanFieldPartCRF(2, [kernel], pairs=[(0, 2), (1, 2)], tied=tied)
    layer.build(heatmaps.shape)
    mu = np.random.default_rng(2).normal(size=(4, 1, 2, 2))
    if tied:
        mu[2:] = mu[:2].swapaxes(-1, -2)
    kernel.set_compatibilities(*reference.coupling_and_bias(0.02, mu))
    for n, (actual, image) in enumerate(zip(layer(heatmaps, **inputs), heatmaps, strict=True)):
        pairs = [(0, 2), (1, 2), (2, 0), (2, 1)]
        terms = [(*pair, 0.02, mu[m, 0], matrix_of(n, m)) for m, pair in enumerate(pairs)]
        expected = reference.mean_field(image, terms, 2)
        assert relative_error(logit(actual) - logit(image), logit(expected) - logit(image)) < 0.15


@pytest.mark.parametrize("tied", [False, True])
def test_appearance_messages_are_within_15_percent_of_equation_5(tied):
    guide = random_heatmaps(2, 12, 15, 1, seed=5)

    def matrix(image, _):
        features = np.hstack([guide[image].reshape(-1, 1) / 0.2, reference.positions(12, 15) / 4])
        return reference.gaussian(features[:, None] - features[None], np.eye(3))

    check_image_kernel(AppearanceKernel(0.2, 4), matrix, tied, guide=guide)


@pytest.mark.parametrize("tied", [False, True])
def test_displacement_messages_are_within_15_percent_of_equation_5(tied):
    channels = 4 if tied else 8
    steps = (
        8 * random_heatmaps(2, 1, 1, channels, seed=3) + random_heatmaps(2, 12, 15, channels) - 4
    )

    def matrix(image, pair):
        if tied and pair >= 2:
            return matrix(image, pair - 2).T
        means = steps[image].reshape(12 * 15, -1, 2)[:, pair]
        return reference.kernel_matrix(12, 15, means, 9 * np.eye(2))

    check_image_kernel(DisplacementKernel(3), matrix, tied, displacements=steps)


@pytest.mark.parametrize("training", [True, False])
def test_gradients_match_finite_differences(training):
    layer, _ = random_crf(9, 8, 3)
    heatmaps = tf.Variable(random_heatmaps(2, 9, 8, 3) * 0.6 + 0.2)
    random = np.random.default_rng(4)
    probe = random.normal(size=heatmaps.shape).astype("float32")
    variables = [heatmaps, *layer.trainable_weights]
    with tf.GradientTape() as tape:
        loss = tf.reduce_sum(layer(heatmaps, training=training) * probe)
    for variable, gradient in zip(variables, tape.gradient(loss, variables), strict=True):
        start, gradient = variable.numpy(), tf.convert_to_tensor(gradient).numpy()
        step = 0.01 * gradient / np.linalg.norm(gradient)
        ends = []
        for sign in 1, -1, 0:
            variable.assign(start + sign * step)
            ends.append(np.sum(layer(heatmaps).numpy() * probe, dtype=float))
        assert (ends[0] - ends[1]) / 2 == pytest.approx(np.sum(gradient * step), rel=0.02)
