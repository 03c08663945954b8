from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from keras_partcrf import InputError, PoseEstimator
from keras_partcrf.estimator import PoseTracker
from tests.helpers import dot_model, dots

POINTS = np.float32([[41.3, 30.6], [67.8, 44.1], [36.2, 62.5]])
PICTURE = dots(POINTS, 120, 90)
BOX = [25, 20, 52, 52]


@pytest.fixture(scope="module")
def estimator():
    return PoseEstimator(dot_model())


@given(st.floats(0.6, 8), st.floats(-5, 5), st.floats(-5, 5))
def test_points_come_back_in_the_pictures_pixels(estimator, zoom, x, y):
    picture = dots(POINTS * zoom, round(120 * zoom), round(90 * zoom), 4 * zoom)
    poses = estimator.predict(picture, np.add(BOX, [x, y, 0, 0]) * zoom)
    np.testing.assert_allclose(poses.keypoints[0] / zoom, POINTS, atol=0.1)
    assert poses.joints == ("red", "green", "blue") and poses.found.all()
    assert estimator.runtime.pose_network.compiled.experimental_get_tracing_count() == 1


def test_a_row_for_each_box_or_for_each_picture_without_boxes(estimator, tmp_path):
    Image.fromarray(PICTURE).save(tmp_path / "a.png")
    images = [tmp_path / "a.png", PICTURE, PICTURE, 0 * PICTURE]
    poses = estimator.predict(images, [[BOX] * 20, [], None, None])
    assert poses.image_index.tolist() == [0] * 20 + [2, 3]
    assert poses.found.tolist() == [True] * 21 + [False]
    np.testing.assert_allclose(poses.keypoints[:21], [POINTS] * 21, atol=0.2)
    assert estimator.predict([]).keypoints.shape == (0, 3, 2)


def test_scales_agree_with_one_view():
    poses = PoseEstimator(dot_model(), scales=(0.6, 1, 1.5)).predict(PICTURE, BOX)
    np.testing.assert_allclose(poses.keypoints[0], POINTS, atol=0.2)


def test_mirroring_swaps_the_sides(estimator):
    crops = estimator.network.crops(PICTURE, np.float32([BOX]))
    plain = estimator.network.heatmaps(crops, ["heatmaps"])[0]
    merged = PoseEstimator(estimator.model, mirror=True).network.heatmaps(crops, ["heatmaps"])[0]
    np.testing.assert_allclose(merged, (plain + plain[..., [0, 2, 1]]) / 2, atol=1e-5)


@pytest.mark.parametrize(
    "convert",
    [
        lambda x: x / 255,
        lambda x: x.astype(np.float32),
        lambda x: x.astype(int),
        lambda x: x.astype(np.uint16) * 257,
        lambda x: np.dstack([x, np.full(x.shape[:2], 255, np.uint8)]),
        np.asfortranarray,
        Image.fromarray,
    ],
)
def test_other_kinds_of_array_give_the_same_pose(estimator, convert):
    np.testing.assert_allclose(
        estimator.predict(convert(PICTURE), BOX).keypoints[0], POINTS, 0, 0.1
    )


def test_an_opened_picture_is_turned_upright_and_a_numpy_string_is_a_path(estimator, tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(PICTURE)).save(tmp_path / "a.png", exif=exif)
    for image in Image.open(tmp_path / "a.png"), np.str_(tmp_path / "a.png"):
        np.testing.assert_allclose(estimator.predict(image, BOX).keypoints[0], POINTS, atol=0.1)


def test_a_small_subject_is_found_in_a_large_picture(estimator):
    points = POINTS + np.float32([400, 230])
    poses = estimator.predict(dots(points, 640, 360))
    assert poses.found[0]
    np.testing.assert_allclose(poses.keypoints[0], points, atol=0.5)


def test_one_pixel_and_fifty_megapixels(estimator):
    assert np.isfinite(estimator.predict(np.zeros((1, 1, 3), np.uint8)).keypoints).all()
    poses = estimator.predict(dots(POINTS * 68, 8200, 6100, 4 * 68), np.multiply(BOX, 68))
    np.testing.assert_allclose(poses.keypoints[0] / 68, POINTS, atol=0.1)


@pytest.mark.parametrize("box", [[500, 500, 50, 50], [-900, 20, 50, 50]])
def test_nobody_is_in_a_box_outside_the_picture(estimator, box):
    poses = estimator.predict(np.full_like(PICTURE, 255), box)
    assert not poses.found[0] and not poses.scores.any()


@pytest.mark.parametrize(
    "images, boxes, message",
    [
        ([PICTURE], [BOX, BOX], "one entry for each image"),
        (PICTURE, [1, 2, -3, 4], "size above 0"),
        (PICTURE, [1, 2, np.nan, 4], "size above 0"),
        ([np.zeros((0, 4, 3))], None, r"images\[0\] must be"),
        (PICTURE - 300.0, None, "from 0 to 1 or to 255"),
        ("gone.jpg", None, "gone.jpg is missing"),
    ],
)
def test_mistakes_are_named(estimator, images, boxes, message):
    with pytest.raises(InputError, match=message):
        estimator.predict(images, boxes)


def test_eight_threads_get_the_answers_of_one(estimator):
    pictures = [dots(POINTS + n, 120 + n, 90) for n in range(16)]
    shared = PoseEstimator(estimator.model)
    with ThreadPoolExecutor(8) as pool:
        answers = [poses.keypoints[0] for poses in pool.map(shared.predict, pictures)]
    np.testing.assert_allclose(answers, estimator.predict(pictures).keypoints, atol=1e-3)


def test_the_tracker_follows_loses_and_finds_again(estimator):
    track = PoseTracker(estimator, fps=10, smooth=False)
    for shift in [0, 5, 10, None, None, 150, 150]:
        points = POINTS + np.float32([shift or 0, 0])
        poses = track(dots(points, 300, 90) * np.uint8(shift is not None))
        assert poses.found.tolist() == [shift is not None]
        if shift is not None:
            np.testing.assert_allclose(poses.keypoints[0], points, atol=0.3)


def test_smoothing_damps_jitter(estimator):
    noise = np.random.default_rng(0).normal(0, 0.5, (30, 3, 2))
    track = PoseTracker(estimator, fps=30)
    errors = np.array([track(dots(POINTS + x, 120, 90)).keypoints[0] - POINTS for x in noise])
    assert errors[10:].std() < 0.6 * noise[10:].std()
