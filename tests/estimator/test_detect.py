import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from keras_partcrf import InputError
from keras_partcrf.estimator.scoring import first_of_each
from keras_partcrf.estimator.warping import warp
from keras_partcrf.pipeline.cropping import upright_crop
from tests.estimator.discs import JOINTS, RADIUS, disc_estimator, frame

CENTRES = np.array([[60, 70], [150, 120], [260, 50]])


@pytest.mark.parametrize("width, height", [(400, 200), (300, 700), (300, 300)])
def test_everyone_is_found_once_in_the_images_own_pixels(width, height):
    poses = disc_estimator(echo=True, ghost=True).detect(frame(CENTRES, width, height))
    poses = poses[np.argsort(poses.boxes[:, 0])]
    np.testing.assert_allclose(poses.keypoints, CENTRES[:, None] + RADIUS * JOINTS, atol=1.5)
    expected = np.column_stack([CENTRES - RADIUS, np.full((3, 2), 2 * RADIUS)])
    np.testing.assert_allclose(poses.boxes, expected, atol=4)


def test_rows_for_several_images_and_none_for_an_empty_one():
    estimator, images = disc_estimator(ghost=True), [frame(CENTRES), frame([]), frame(CENTRES[:1])]
    assert estimator.detect(images).image_index.tolist() == [0, 0, 0, 2]
    assert estimator.detect(images, max_instances=2).image_index.tolist() == [0, 0, 2]
    assert len(estimator.detect(images, threshold=0.95)) == 0
    assert estimator.predict(images).found.tolist() == [True, False, True]


@pytest.mark.parametrize("options", [{"max_instances": 0}, {"threshold": 2}, {"threshold": np.nan}])
def test_mistaken_limits_are_named(options):
    with pytest.raises(InputError, match=next(iter(options))):
        disc_estimator().detect(frame([]), **options)


@given(st.integers(0, 2**16))
def test_suppression_keeps_what_matches_nothing_earlier(seed):
    same = np.random.default_rng(seed).random((6, 6)) < 0.2
    assert first_of_each(same).tolist() == [not same[row, :row].any() for row in range(6)]


@given(st.floats(-150, 350), st.floats(-150, 250), st.floats(4, 900), st.floats(0.7, 1.5))
def test_opencv_and_tensorflow_cut_the_same_crop(x, y, side, aspect):
    noise = np.random.default_rng(0).integers(0, 256, (203, 301, 3), np.uint8)
    window = np.float32([x, y, side, side * aspect])
    in_graph = upright_crop(tf.constant(noise), tf.constant(window), 32)
    np.testing.assert_allclose(warp(noise, window[None], 32)[0], in_graph, atol=0.05)
