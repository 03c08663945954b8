from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import multivariate_normal

from keras_partcrf import Skeleton, layers
from keras_partcrf.layers import MASKED, PCK, HeatmapLoss, decode_heatmaps, heatmap_targets
from keras_partcrf.spec import PoseSpec

SKELETON = Skeleton("abcd", [("a", "b", 0.4), ("c", "d", 0.3)])
POINTS = np.float32([[5, 6], [17, 15], [26, 9], [20, 27]])
CELLS = np.dstack(np.meshgrid(range(32), range(32)))


def targets(points, **options):
    return np.asarray(heatmap_targets(np.float32(points)[None], SKELETON, 32, **options))[0]


def peak_one(mean, axes, sigmas):
    gaussian = multivariate_normal(mean, axes.T @ np.diag(np.square(sigmas)) @ axes)
    return gaussian.pdf(CELLS) / gaussian.pdf(mean)


def body(points):
    axes = np.linalg.svd(points - points.mean(axis=0))[2]
    return peak_one(points.mean(axis=0), axes, np.ptp(points @ axes.T, axis=0) / 4)


def test_joints_limbs_and_body_are_the_gaussians_of_section_3():
    maps = targets(POINTS, kinds="JRB")
    limb = peak_one([11, 10.5], np.array([[0.8, 0.6], [-0.6, 0.8]]), [5, 2])
    np.testing.assert_allclose(maps[..., 2], peak_one(POINTS[2], np.eye(2), [1.5, 1.5]), atol=1e-5)
    np.testing.assert_allclose(maps[..., 4], limb, atol=1e-5)
    np.testing.assert_allclose(maps[..., 6], body(POINTS), atol=1e-4)


@pytest.mark.parametrize("error", ["cross_entropy", "squared"])
def test_an_unlabelled_joint_and_its_limb_add_no_loss_and_leave_the_body_alone(error):
    maps = targets([[np.nan, np.nan], *POINTS[1:]], kinds="JRB")
    assert [part for part in range(7) if (maps[..., part] == MASKED).all()] == [0, 4]
    np.testing.assert_allclose(maps[..., 6], body(POINTS[1:]), atol=1e-4)
    guess = np.random.default_rng(0).uniform(0.1, 0.9, maps.shape).astype("float32")
    cells = {
        "squared": (guess - maps) ** 2,
        "cross_entropy": -maps * np.log(guess) - (1 - maps) * np.log(1 - guess),
    }[error]
    expected = cells.sum(axis=(0, 1)) @ [0, 3, 3, 3, 0, 1, 1]
    assert float(HeatmapLoss(error, 4, 3)(maps[None], guess[None])) == pytest.approx(expected, 1e-4)


def test_a_joint_outside_the_crop_is_not_drawn_on_its_edge():
    assert np.abs(targets([[-20, 10], *POINTS[1:]])[..., 0]).max() < 1e-6


def test_limbs_of_no_length_and_maps_of_0_and_1_are_finite():
    maps = targets(np.full((4, 2), 9), kinds="JRB")
    assert (maps[9, 9] == 1).all() and np.isfinite(maps).all()
    for certain in 0, 1:
        assert np.isfinite(HeatmapLoss()(maps[None], np.full_like(maps[None], certain)))


def test_everyones_maps_are_the_greatest_of_each_persons():
    other = POINTS[::-1] + 2
    both = targets([POINTS, other], background=True)
    np.testing.assert_allclose(both[..., :-1], np.maximum(targets(POINTS), targets(other)), 1e-5)
    np.testing.assert_allclose(both[..., -1], 1 - both[..., :-1].max(axis=-1), atol=1e-6)


@given(st.lists(st.floats(0, 31), min_size=8, max_size=8), st.floats(1, 3))
def test_decoding_returns_the_encoded_point(coordinates, sigma):
    points = np.reshape(coordinates, (4, 2))
    decoded, scores = decode_heatmaps(targets(points, kinds="J", sigma=sigma)[None])
    np.testing.assert_allclose(decoded[0], points, atol=0.01)
    assert np.min(scores) > 0.75


def test_pck_counts_labelled_joints_of_people_with_a_torso():
    labels = np.float32([[[0, 0], [0, 10], [5, 5], [np.nan] * 2], [[np.nan] * 2, *POINTS[1:]]])
    guesses = np.nan_to_num(labels) + np.float32([[1.9, 0], [0, 2.1], [0, 0], [0, 0]])
    assert float(PCK((0, 1))(labels, guesses)) == pytest.approx(200 / 3)


@given(st.floats(10, 150), st.floats(10, 80))
def test_pixels_come_back_from_maps_that_are_not_square(x, y):
    points, image, maps = np.float32([[[x, y]]]), (96, 160), (24, 40)
    cells = layers.pixels_to_cells(points, image, maps)
    targets = layers.heatmap_targets(cells, Skeleton(["one"]), maps)
    assert targets.shape == (1, 24, 40, 1)
    decoded = layers.pixels_to_cells(layers.decode_heatmaps(targets)[0], maps, image)
    np.testing.assert_allclose(decoded, points, atol=0.1)


def test_smoothing_steadies_a_rough_peak():
    random, skeleton = np.random.default_rng(0), Skeleton(["one", "other"])
    points = np.float32(random.uniform(10, 22, (50, 2, 2)))
    spec = PoseSpec(skeleton, 32, 32, sigma=2, sigma_shares=(1, 0.6), smoothing=0.75)
    clean = np.array(layers.heatmap_targets(points, skeleton, 32, spec.joint_sigmas))
    rough = clean * random.uniform(0.8, 1, clean.shape)

    def error(spec, maps):
        return np.abs(layers.Keypoints(spec)(maps)[..., :2] - points)

    assert error(spec, clean).max() < 0.02
    assert error(spec, rough).mean() < 0.5 * error(replace(spec, smoothing=0), rough).mean()
