import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from keras_partcrf import ops
from tests.ops.reference import random_problem


def plain(values, features, queries):
    return ops.permutohedral_filter(values, features, queries)


def normalized(values, features, queries):
    return ops.permutohedral_filter(values, features, queries, normalize=True)


def at_the_features(values, features):
    return ops.permutohedral_filter(values, features)


def paired(values, features, queries, weights):
    return ops.Lattice(features, queries).filter_pairs(values, [1, 1], [2, 0], weights, 3)


def gradients_of(function, arrays, cotangents):
    tensors = [tf.convert_to_tensor(array) for array in arrays]
    with tf.GradientTape() as tape:
        tape.watch(tensors)
        output = function(*tensors)
    return tape.gradient(output, tensors, tf.convert_to_tensor(cotangents))


@pytest.mark.parametrize("dims", [1, 2, 3, 5, 16])
@pytest.mark.parametrize("function", [plain, normalized, at_the_features, paired])
def test_gradients_match_finite_differences(function, dims):
    random = np.random.default_rng(1)
    arrays = [
        *random_problem(sources=12, queries=9, dims=dims, spread=3 / dims),
        np.float32([2, -1]),
    ]
    arrays = arrays[: function.__code__.co_argcount]
    output = function(*arrays).numpy()
    cotangents = random.normal(size=output.shape).astype(np.float32)
    step = 1e-3
    for array, gradient in zip(arrays, gradients_of(function, arrays, cotangents), strict=True):
        gradient = gradient.numpy()
        tolerance = 0.01 * float(np.abs(gradient).max())
        checked = 0
        for entry in random.integers(0, array.size, 10):
            centre = array.flat[entry]
            slopes = []
            for move in (step, -step):
                array.flat[entry] = centre + move
                slopes.append(np.sum((function(*arrays).numpy() - output) * cotangents) / move)
            array.flat[entry] = centre
            # The slopes differ where the step crosses a face of the simplex.
            if abs(slopes[0] - slopes[1]) < tolerance:
                checked += 1
                assert gradient.flat[entry] == pytest.approx(np.mean(slopes), abs=tolerance)
        assert checked >= 6


@given(st.integers(0, 99), st.integers(1, 8), st.integers(1, 20))
def test_the_backward_pass_is_the_adjoint(seed, dims, channels):
    arrays = random_problem(seed, sources=60, dims=dims, channels=channels)
    output = plain(*arrays).numpy()
    cotangents = np.random.default_rng(seed).random(output.shape, np.float32) ** 8
    backward = gradients_of(plain, arrays, cotangents)[0].numpy()
    assert np.sum(backward * arrays[0]) == pytest.approx(np.sum(output * cotangents), rel=1e-5)


def test_a_graph_gives_the_eager_gradients():
    arrays = [*random_problem(), np.float32([2, -1])]
    cotangents = random_problem(batch=3, sources=50)[0]
    in_graph = tf.function(lambda: gradients_of(paired, arrays, cotangents))()
    for actual, expected in zip(in_graph, gradients_of(paired, arrays, cotangents), strict=True):
        np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=1e-4)


def test_a_bandwidth_can_be_learned():
    _, positions, _ = random_problem(batch=1, sources=600, spread=20.0)
    values = np.sin(positions)
    target = ops.permutohedral_filter(values, positions / 1.5, normalize=True)
    log_width = tf.Variable(np.log(0.7), dtype=tf.float32)
    for _ in range(40):
        with tf.GradientTape() as tape:
            output = ops.permutohedral_filter(values, positions / tf.exp(log_width), normalize=True)
            loss = tf.reduce_mean((output - target) ** 2)
        log_width.assign_sub(tape.gradient(loss, log_width))
    assert np.exp(log_width) == pytest.approx(1.5, rel=0.05)
