import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from keras_partcrf import ops
from tests.ops.reference import random_problem


def refused(message):
    return pytest.raises(tf.errors.InvalidArgumentError, match=message)


@pytest.mark.parametrize(
    ("shapes", "message"),
    [
        ([(1, 5, 3), (5, 2)], r"features must have shape \[\?, \?, \?\], received \[5, 2\]"),
        ([(1, 4, 3), (1, 5, 2)], r"values must have shape \[1, 5, \?\], received \[1, 4, 3\]"),
        ([(2, 5, 3), (1, 5, 2)], "values must have shape"),
        ([(1, 5), (1, 5, 2)], "values must have shape"),
        ([(1, 5, 3), (1, 5, 2), (1, 5, 3)], "queries must have shape"),
        ([(1, 5, 3), (1, 5, 2), (2, 5, 2)], "queries must have shape"),
        ([(1, 5, 3), (1, 5, 0)], "1 to 16 features, received 0"),
        ([(1, 5, 3), (1, 5, 17)], "1 to 16 features, received 17"),
        ([(0, 2**31, 3), (0, 2**31, 2)], "features is past the limit"),
        ([(2**25, 0, 3), (2**25, 0, 2)], "features is past the limit"),
        ([(1, 0, 2**31), (1, 0, 2)], "values is past the limit"),
        ([(1, 0, 2**30), (1, 0, 2), (1, 2000, 2)], "the output is past the limit"),
    ],
)
def test_bad_shapes(shapes, message):
    arrays = [np.zeros(shape, np.float32) for shape in shapes]
    with refused(message):
        ops.permutohedral_filter(*arrays)


def test_a_bad_shape_is_the_same_error_in_a_graph():
    with refused("features must have shape"):
        tf.function(ops.permutohedral_filter)(tf.zeros([1, 5, 3]), tf.zeros([5, 2]))


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf, 3e38, -1.01e5])
@pytest.mark.parametrize("side", [1, 2])
def test_non_finite_and_huge_features(bad, side):
    arrays = random_problem()
    arrays[side][-1, -1, -1] = bad
    with refused("must be finite and at most 1e5"):
        ops.permutohedral_filter(*arrays)


def test_the_largest_features_work():
    features = np.stack([np.full(16, 1e5), np.full(16, -1e5)])[None]
    means = ops.permutohedral_filter([[[3], [7]]], features, normalize=True)
    np.testing.assert_allclose(means, [[[3], [7]]], rtol=1e-5)


@pytest.mark.parametrize(
    ("routing", "message"),
    [
        (([0, 2], [0, 0], [1, 1], 1), r"sources must be in \[0, 2\), received 2"),
        (([0, 1], [0, -1], [1, 1], 1), r"targets must be in \[0, 1\), received -1"),
        (([0, 2**32], [0, 0], [1, 1], 1), r"sources must be in \[0, 2\)"),
        (([0], [0, 0], [1, 1], 1), "sources must have shape"),
        (([0, 1], [0, 0], [1], 1), "weights must have shape"),
        (([0, 1], [0, 0], [1, 1], -1), "num_targets must not be negative"),
    ],
)
def test_bad_pairs(routing, message):
    values, features, _ = random_problem()
    with refused(message):
        ops.Lattice(features).filter_pairs(values, *routing)


def damaged(lattice, index, change):
    tensors = list(lattice.tensors)
    tensors[index] = tf.constant(change(tensors[index].numpy()))
    lattice.tensors = tuple(tensors)
    return lattice


@pytest.mark.parametrize("index", range(6))
def test_a_truncated_lattice_tensor(index):
    values, *points = random_problem()
    with refused("must have shape"):
        damaged(ops.Lattice(*points), index, lambda array: array[:-1]).filter(values)


@given(
    st.sampled_from([0, 2, 4, 5]), st.integers(0), st.sampled_from([-(2**31), -1, 10**4, 2**31 - 1])
)
def test_an_index_outside_the_lattice(index, entry, bad):
    def overwrite(array):
        array.flat[entry % array.size] = bad
        return array

    values, *points = random_problem()
    with refused(r"corrupt|must have shape"):
        damaged(ops.Lattice(*points), index, overwrite).filter(values)
