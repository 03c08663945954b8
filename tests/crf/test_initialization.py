"""Kernels fitted to labelled poses."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from keras_partcrf.layers.crf import MeanFieldPartCRF, PositionKernel, graph
from tests.crf.reference import WIDE


def fitted(centres, components, seed=0, **options):
    kernel = PositionKernel(components, **WIDE)
    MeanFieldPartCRF(kernels=[kernel], **options).initialize_from(centres, seed)
    return np.array(kernel.gaussians().means), np.array(kernel.gaussians().covariances())


@pytest.mark.parametrize("tied", [False, True])
def test_one_gaussian_has_the_moments_of_the_labelled_displacements(tied):
    random = np.random.default_rng(0)
    steps = random.multivariate_normal([7, -3], [[20, 6], [6, 14]], 500)
    centres = random.uniform(0, 48, (500, 1, 2)) + np.stack([0 * steps, steps], axis=1)
    centres[:100, 1] = np.nan
    means, covariances = fitted(centres, 1, tied=tied)
    np.testing.assert_allclose(means[:, 0], steps[100:].mean(0) * [[1], [-1]], atol=1e-3)
    np.testing.assert_allclose(covariances[:, 0], [np.cov(steps[100:].T)] * 2, atol=0.3)


def test_a_mixture_finds_each_mode_and_is_seeded():
    random = np.random.default_rng(1)
    modes = np.array([[-15, 0], [0, 12], [14, -6]])
    steps = modes[random.integers(3, size=900)] + random.normal(0, 3, (900, 2))
    centres = np.stack([0 * steps, steps], axis=1)
    means, covariances = fitted(centres, 3)
    np.testing.assert_allclose(sorted(means[0].tolist()), modes, atol=0.6)
    np.testing.assert_allclose(covariances[0], [9 * np.eye(2)] * 3, atol=2.5)
    np.testing.assert_array_equal(fitted(centres, 3)[0], means)


def test_pairs_never_seen_together_keep_their_shape():
    centres = np.random.default_rng(2).normal(20, 5, (40, 3, 2))
    centres[:20, 0] = centres[20:, 1] = np.nan
    new = MeanFieldPartCRF(kernels=[PositionKernel(**WIDE)])
    new.build((None, None, None, 3))
    unchanged = (fitted(centres, 4)[0] == np.array(new.kernels[0].gaussians().means)).all((1, 2))
    assert unchanged.tolist() == [set(pair) == {0, 1} for pair in new.kernels[0].directed_pairs]


@settings(max_examples=15)
@given(st.integers(0, 6), st.sampled_from([0, 1, 1000]), st.floats(0, 1), st.integers(0, 99))
def test_any_labels_give_shapes_within_the_bounds(people, spread, missing, seed):
    random = np.random.default_rng(seed)
    centres = random.normal(0, spread, (people, 3, 2))
    centres[random.random((people, 3)) < missing] = np.nan
    means, covariances = fitted(centres, 4, seed, self_pairs=True)
    widths = np.sqrt(np.linalg.eigvalsh(covariances))
    assert (np.abs(means) < 24).all() and (widths > 2.5).all() and (widths < 6).all()


@settings(max_examples=10)
@given(st.integers(0, 12), st.integers(0, 99))
def test_variances_are_those_of_the_displacements_seen(people, seed):
    random = np.random.default_rng(seed)
    centres = random.normal(20, 5, (people, 4, 2))
    centres[random.random((people, 4)) < 0.3] = np.nan
    for (one, other), actual in np.ndenumerate(graph.displacement_variances(centres)):
        steps = centres[:, one] - centres[:, other]
        steps = steps[np.isfinite(steps).all(axis=1)]
        assert actual == pytest.approx(steps.var(0).sum() if len(steps) > 1 else np.inf, abs=1e-9)


def test_many_parts_are_joined_to_those_that_move_with_them():
    random = np.random.default_rng(4)
    crowds = np.arange(60) % 3
    centres = random.normal(16, 5, (50, 3, 2))[:, crowds] + random.normal(0, 1, (50, 60, 2))
    layer = MeanFieldPartCRF()
    layer.initialize_from(centres)
    sources, targets = np.transpose(layer.kernels[0].directed_pairs)
    assert np.bincount(targets).min() >= 12
    assert np.sum(crowds[sources] != crowds[targets]) == 4  # Two links, in both directions.


def test_default_bounds_follow_the_maps():
    by_shape, by_size, by_centres = (MeanFieldPartCRF(map_size=size) for size in (None, 64, None))
    by_shape.build((None, 64, 48, 2))
    by_size.build((None, 40, 40, 2))
    by_centres.initialize_from(np.linspace(10, 54, 40).reshape(10, 2, 2))
    for layer in by_shape, by_size, by_centres:
        (kernel,) = MeanFieldPartCRF.from_config(layer.get_config()).kernels
        assert (kernel.min_width, kernel.max_width, kernel.max_shift) == (5, 12, 24)


@pytest.mark.parametrize(
    ("given", "widths"), [({"min_width": 7}, (7, 14)), ({"max_width": 2}, (1, 2))]
)
def test_a_default_width_gives_way_to_a_chosen_one(given, widths):
    kernel = PositionKernel(**given)
    MeanFieldPartCRF(kernels=[kernel]).build((None, 32, 32, 2))
    assert (kernel.min_width, kernel.max_width) == widths


def test_a_tree_follows_the_bones_and_is_saved():
    random = np.random.default_rng(3)
    centres = np.zeros((200, 5, 2))
    bones = [(0, 3), (3, 1), (3, 4), (4, 2)]
    for parent, child in bones:
        centres[:, child] = centres[:, parent] + random.normal(5, 2, (200, 2))
    layer = MeanFieldPartCRF(pairs="tree")
    layer.initialize_from(centres)
    copy = MeanFieldPartCRF.from_config(layer.get_config())
    copy.build((None, None, None, 5))
    assert copy.kernels[0].directed_pairs == sorted(bones + [bone[::-1] for bone in bones])
