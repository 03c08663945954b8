"""The layer against a brute-force transcription of its equations."""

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

BOTH_BELIEFS = pytest.mark.parametrize("beliefs", ["softmax", "sigmoid"])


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
@BOTH_BELIEFS
def test_spectral_way_equals_brute_force(options, training, beliefs):
    layer, terms = random_crf(11, 14, 4, beliefs=beliefs, **options)
    heatmaps = random_heatmaps(2, 11, 14, 4)
    expected = np.stack([reference.solve(layer, x, terms) for x in heatmaps])
    assert np.abs(expected - heatmaps).max() > 0.05
    np.testing.assert_allclose(layer(heatmaps, training=training), expected, rtol=0, atol=1e-3)


@BOTH_BELIEFS
@settings(max_examples=12)
@given(st.integers(1, 20), st.integers(1, 20), st.integers(2, 4), st.integers(0, 999))
def test_spectral_way_equals_brute_force_at_any_size(beliefs, height, width, parts, seed):
    layer, terms = random_crf(height, width, parts, seed, beliefs=beliefs)
    heatmaps = random_heatmaps(1, height, width, parts, seed=seed)
    expected = reference.solve(layer, heatmaps[0], terms)
    np.testing.assert_allclose(layer(heatmaps)[0], expected, rtol=0, atol=1e-3)


@pytest.mark.parametrize("iterations", [1, 3])
@pytest.mark.parametrize("options", [{}, {"tied": True, "pairs": "star"}], ids=str)
@BOTH_BELIEFS
def test_lattice_messages_are_within_15_percent(iterations, options, beliefs):
    options = options | {"iterations": iterations, "beliefs": beliefs}
    layer, terms = random_crf(14, 17, 3, filtering="lattice", **options)
    heatmaps = random_heatmaps(2, 14, 17, 3)
    for actual, image in zip(layer(heatmaps), heatmaps, strict=True):
        expected = reference.solve(layer, image, terms)
        assert relative_error(logit(actual) - logit(image), logit(expected) - logit(image)) < 0.15


@settings(max_examples=10)
@given(st.integers(0, 999), st.sampled_from([1e-3, 0.1, 1]), st.sampled_from([1, 1000]))
def test_softmax_beliefs_keep_the_total_odds_of_each_map(seed, height, strength):
    layer, _ = random_crf(7, 6, 3, seed)
    layer.kernels[0].coupling.assign(layer.kernels[0].coupling * strength)
    heatmaps = random_heatmaps(2, 7, 6, 3, seed=seed) * height
    before, after = (np.sum(x / (1 - x), axis=(1, 2)) for x in (heatmaps, layer(heatmaps).numpy()))
    np.testing.assert_allclose(after, before, rtol=5e-3)


def test_a_faint_peak_sends_a_full_message_and_an_absent_part_none():
    layer = MeanFieldPartCRF(1, [PositionKernel(1)])
    layer.build((None, 32, 32, 2))
    layer.kernels[0].set_gaussians([8, 0], 9 * np.eye(2))
    layer.kernels[0].set_compatibilities(np.array([[3], [0]]))
    heatmaps = reference.blobs(np.array([[[10, 10], [18, 10]]] * 3), 32, 32)
    heatmaps[..., 1] = 0.3 * (heatmaps[..., 1] + np.roll(heatmaps[..., 1], 14, axis=1))
    heatmaps[..., 0] *= np.array([0.9, 0.3, 1e-4])[:, None, None]
    logits = logit(layer(heatmaps)[..., 18, 1])
    strong, faint, absent = logits[:, 10] - logits[:, 24]
    assert strong > 2 and faint > 0.75 * strong and abs(absent) < 0.01


@BOTH_BELIEFS
@pytest.mark.parametrize("filtering", ["spectral", "lattice"])
def test_with_a_map_size_coarser_maps_have_longer_cells(beliefs, filtering):
    layer, terms = random_crf(16, 24, 3, filtering=filtering, beliefs=beliefs, map_size=16)
    # The coarse maps' cells are every other one of the fine maps'.
    kept = np.arange(16 * 24).reshape(16, 24)[::2, ::2].ravel()
    area = 4 if beliefs == "sigmoid" else 1
    coarse = [(*term[:4], area * term[4][np.ix_(kept, kept)]) for term in terms]
    unknown_size = tf.function(layer, input_signature=[tf.TensorSpec((1, None, None, 3))])
    for size, own_terms in ((16, 24), terms), ((8, 12), coarse):
        image = random_heatmaps(*size, 3)
        expected = logit(reference.solve(layer, image, own_terms)) - logit(image)
        for run in layer, unknown_size:
            error = relative_error(logit(run(image[None])[0]) - logit(image), expected)
            assert error < (0.15 if filtering == "lattice" else 2e-3)


@pytest.mark.parametrize("way", ["precise", "quick", "lattice"])
@pytest.mark.parametrize("widths", ["narrowest", "widest", "thinnest"])
@pytest.mark.parametrize("direction", [(1, 1), (-1, 1), (0, -1)], ids=str)
def test_one_message_at_the_default_bounds(way, widths, direction):
    filtering = "lattice" if way == "lattice" else "spectral"
    kernel = PositionKernel(filtering=filtering, precise=way == "precise")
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
        tolerance = 1e-3 if kernel.precise else 0.05
        np.testing.assert_allclose(actual[..., 1], expected, rtol=0, atol=tolerance)
    else:
        assert relative_error(actual[..., 1], expected) < 0.15


def test_a_kernel_narrower_than_a_cell_is_still_exact():
    kernel = PositionKernel(1, min_width=0.5, max_width=1, max_shift=2, precise=True)
    MeanFieldPartCRF(kernels=[kernel]).build((None, None, None, 2))
    kernel.set_gaussians([0.3, -1.5], 0.25 * np.eye(2))
    kernel.set_compatibilities(1.0)
    beliefs = random_heatmaps(1, 6, 7, 2)
    actual = kernel.prepare(Evidence(beliefs, None, None), False).send(beliefs)
    matrix = reference.kernel_matrix(6, 7, [0.3, -1.5], 0.25 * np.eye(2))
    np.testing.assert_allclose(
        np.ravel(actual[..., 1]), matrix @ beliefs[..., 0].ravel(), atol=1e-3
    )


def check_image_kernel(kernel, matrix_of, tied, beliefs, **inputs):
    """Compares with brute force, where `matrix_of(image, pair's index)` is the exact kernel."""
    heatmaps = random_heatmaps(2, 12, 15, 3)
    layer = MeanFieldPartCRF(2, [kernel], pairs=[(0, 2), (1, 2)], tied=tied, beliefs=beliefs)
    layer.build(heatmaps.shape)
    mu = np.random.default_rng(2).normal(size=(4, 1, 2, 2))
    if tied:
        mu[2:] = mu[:2].swapaxes(-1, -2)
    w = 0.02 if beliefs == "sigmoid" else 1.0
    reference.set_compatibilities(layer, w, mu)
    for n, (actual, image) in enumerate(zip(layer(heatmaps, **inputs), heatmaps, strict=True)):
        pairs = [(0, 2), (1, 2), (2, 0), (2, 1)]
        terms = [(*pair, w, mu[m, 0], matrix_of(n, m)) for m, pair in enumerate(pairs)]
        expected = reference.solve(layer, image, terms)
        assert relative_error(logit(actual) - logit(image), logit(expected) - logit(image)) < 0.15


@pytest.mark.parametrize("tied", [False, True])
@BOTH_BELIEFS
def test_appearance_messages_are_within_15_percent(tied, beliefs):
    guide = random_heatmaps(2, 12, 15, 1, seed=5)

    def matrix(image, _):
        features = np.hstack([guide[image].reshape(-1, 1) / 0.2, reference.positions(12, 15) / 4])
        return reference.gaussian(features[:, None] - features[None], np.eye(3))

    check_image_kernel(AppearanceKernel(0.2, 4), matrix, tied, beliefs, guide=guide)


@pytest.mark.parametrize("tied", [False, True])
@BOTH_BELIEFS
def test_displacement_messages_are_within_15_percent(tied, beliefs):
    channels = 4 if tied else 8
    steps = (
        8 * random_heatmaps(2, 1, 1, channels, seed=3) + random_heatmaps(2, 12, 15, channels) - 4
    )

    def matrix(image, pair):
        if tied and pair >= 2:
            return matrix(image, pair - 2).T
        means = steps[image].reshape(12 * 15, -1, 2)[:, pair]
        return reference.kernel_matrix(12, 15, means, 9 * np.eye(2))

    check_image_kernel(DisplacementKernel(3), matrix, tied, beliefs, displacements=steps)


@pytest.mark.parametrize("training", [True, False])
@BOTH_BELIEFS
def test_gradients_match_finite_differences(training, beliefs):
    layer, _ = random_crf(9, 8, 3, beliefs=beliefs)
    heatmaps = tf.Variable(random_heatmaps(2, 9, 8, 3) * 0.6 + 0.2)
    random = np.random.default_rng(4)
    probe = random.normal(size=heatmaps.shape).astype("float32")
    variables = [heatmaps, *layer.trainable_weights]
    with tf.GradientTape() as tape:
        loss = tf.reduce_sum(layer(heatmaps, training=training) * probe)
    for variable, gradient in zip(variables, tape.gradient(loss, variables), strict=True):
        start, gradient = variable.numpy(), tf.convert_to_tensor(gradient).numpy()
        step = 0.003 * gradient / np.linalg.norm(gradient)
        ends = []
        for sign in 1, -1, 0:
            variable.assign(start + sign * step)
            ends.append(np.sum(layer(heatmaps).numpy() * probe, dtype=float))
        assert (ends[0] - ends[1]) / 2 == pytest.approx(np.sum(gradient * step), rel=0.02)
