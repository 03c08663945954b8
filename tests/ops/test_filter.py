from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from keras_partcrf import ops
from tests.ops.reference import gaussian_filter, random_problem, relative_error


@pytest.mark.parametrize("dims", range(1, 6))
def test_sums_and_means_approximate_the_gaussian(dims):
    values, features, queries = random_problem(dims=dims, sources=1500)
    exact = gaussian_filter(values, features, queries)
    assert relative_error(ops.permutohedral_filter(values, features, queries), exact) < 0.1

    values = np.sin(features)
    weights = gaussian_filter(np.ones_like(values), features, queries)
    means = ops.permutohedral_filter(values, features, queries, normalize=True)
    assert relative_error(means, gaussian_filter(values, features, queries) / weights) < 0.04


@pytest.mark.parametrize("dims", range(1, 17))
def test_distant_clusters_keep_their_own_means(dims):
    values, features, _ = random_problem(dims=dims, spread=1.0)
    features[:, 150:, -1] += 30
    values[:, :150], values[:, 150:] = 2, -5
    means = ops.permutohedral_filter(values, features, normalize=True)
    np.testing.assert_allclose(means, values, rtol=1e-4)


def test_points_on_a_line_of_small_whole_steps_do_not_share_fingerprints():
    features = np.zeros((1, 2, 14))
    features[0, 1, [4, 6, 9, 13]] = np.multiply([-2, 2, 1, -1], 12.89)
    means = ops.permutohedral_filter([[[1], [3]]], features, normalize=True)
    np.testing.assert_allclose(means, [[[1], [3]]], rtol=1e-4)


@pytest.mark.parametrize("width", [1, 1.5, 2, 8])
@pytest.mark.parametrize("shift", [(0, 0), (0.5, -0.5), (-25.3, 18.6)])
def test_one_peak_reaches_shifted_queries(width, shift):
    grid = np.indices((40, 40)).reshape(2, -1).T[None]
    values = (grid == (6, 30)).all(-1, keepdims=True).astype(np.float32)
    points = grid / width, (grid + shift) / width
    exact = gaussian_filter(values, *points)
    assert relative_error(ops.permutohedral_filter(values, *points), exact) < 0.15


@pytest.mark.parametrize("dims", [1, 2, 3])
def test_mass_crosses_empty_space_whatever_else_is_on_the_lattice(dims):
    values, features, queries = random_problem(batch=40, sources=1, queries=2000, dims=dims)
    alone = ops.permutohedral_filter(values, features, queries[:, :1])
    in_a_crowd = ops.permutohedral_filter(values, features, queries)[:, :1]
    np.testing.assert_allclose(alone, in_a_crowd, atol=1e-6)


def test_a_query_out_of_reach_has_a_mean_of_zero():
    values, features, queries = random_problem()
    assert not np.any(ops.permutohedral_filter(values, features, queries + 100, normalize=True))


@given(st.integers(0, 99), st.integers(1, 16), st.integers(1, 70), st.integers(1, 140))
def test_items_and_channels_are_independent(seed, dims, channels, sources):
    values, features, _ = random_problem(seed, 3, sources, dims=dims, channels=channels)
    together = ops.permutohedral_filter(values, features)
    alone = ops.permutohedral_filter(values[1:2, :, -1:], features[1:2])
    np.testing.assert_allclose(together[1:2, :, -1:], alone, rtol=1e-5)


@given(st.integers(0, 99), st.integers(0, 6), st.integers(1, 4), st.integers(1, 4))
def test_pairs_are_a_gather_a_filter_and_a_sum(seed, pairs, rows, num_targets):
    random = np.random.default_rng(seed)
    lattice = ops.Lattice(*random_problem(seed, pairs)[1:])
    values = random_problem(seed, rows)[0]
    sources, targets = random.integers(0, rows, pairs), random.integers(0, num_targets, pairs)
    weights = random.normal(size=pairs)
    expected = np.zeros((num_targets, 50, 3))
    np.add.at(expected, targets, weights[:, None, None] * lattice.filter(values[sources]).numpy())
    actual = lattice.filter_pairs(values, sources, targets, weights, num_targets)
    np.testing.assert_allclose(actual, expected, atol=1e-3)


@pytest.mark.parametrize("empty", ["batch", "sources", "queries", "channels"])
@pytest.mark.parametrize("normalize", [False, True])
def test_empty_inputs_give_zeros_and_zero_gradients(empty, normalize):
    arrays = random_problem(**{empty: 0})
    tensors = [tf.Variable(array) for array in arrays]
    with tf.GradientTape() as tape:
        output = ops.permutohedral_filter(*tensors, normalize=normalize)
    np.testing.assert_array_equal(output, gaussian_filter(*arrays))
    for gradient, array in zip(tape.gradient(output, tensors), arrays, strict=True):
        np.testing.assert_array_equal(gradient, np.zeros_like(array))


def test_doubles_integers_and_strided_arrays_are_converted():
    values = np.arange(60).reshape(1, 20, 3)
    features = np.linspace(0, 9, 80).reshape(1, 40, 2)[:, ::2, ::-1]
    expected = ops.permutohedral_filter(values.astype("float32"), features.astype("float32"))
    np.testing.assert_array_equal(ops.permutohedral_filter(values, features), expected)


def test_threads_change_no_bit():
    arrays = random_problem(batch=1, sources=30000, queries=20000, dims=3, spread=30.0)
    results = []
    for threads in (1, 2, 5, 0):
        ops.set_threads(threads)
        results.append(ops.permutohedral_filter(*arrays).numpy().tobytes())
    assert len(set(results)) == 1


def test_many_callers_share_one_lattice():
    values, features, _ = random_problem(sources=10000, spread=30.0)
    lattice = ops.Lattice(features)
    inputs = [values + offset for offset in range(24)]
    with ThreadPoolExecutor(8) as pool:
        np.testing.assert_array_equal(
            list(pool.map(lattice.filter, inputs)), [lattice.filter(array) for array in inputs]
        )


def test_a_graph_knows_its_shapes():
    @tf.function(input_signature=[tf.TensorSpec([None, 9, 4]), tf.TensorSpec([None, 7, 4])])
    def both(features, queries):
        lattice = ops.Lattice(features, queries)
        return lattice.filter(features, True), lattice.filter_pairs(features, [0], [0], [1], 5)

    outputs = both.get_concrete_function().structured_outputs
    assert [output.shape.as_list() for output in outputs] == [[None, 7, 4], [5, 7, 4]]
