"""A real network through every format, and through `inspect`."""

import numpy as np
import pytest
import tensorflow as tf
from PIL import Image

from benchmarks.inputs import box, photo
from examples.litert_pose import LiteRTPose
from keras_partcrf import PoseEstimator


@pytest.fixture(scope="module")
def expected():
    return PoseEstimator.load("fast").predict(photo(140), box(140))


def test_saved_model(partcrf, tmp_path, expected):
    partcrf("export", "--model", "fast", "--out", tmp_path)
    loaded = tf.saved_model.load(tmp_path / "1")
    inputs = {"images": tf.constant(photo(140)[None]), "boxes": tf.constant([box(140)])}
    outputs = loaded.signatures["pixels"](**inputs)
    np.testing.assert_allclose(outputs["keypoints"], expected.keypoints, atol=0.01)


def test_litert(partcrf, tmp_path, expected):
    partcrf("export", "--model", "fast", "--format", "litert", "--out", tmp_path)
    for name in "float32", "int8":
        pose = LiteRTPose(str(tmp_path / f"{name}.tflite"))(photo(140), box(140))
        seen = expected.scores[0] > 0.4
        assert seen.sum() >= 3
        np.testing.assert_allclose(pose[seen, :2], expected.keypoints[0, seen], atol=1)


def test_compacting_twice_changes_nothing(partcrf, tmp_path, expected):
    partcrf("export", "--model", "fast", "--format", "keras", "--out", tmp_path)
    again = PoseEstimator.load(tmp_path).predict(photo(140), box(140))
    np.testing.assert_allclose(again.keypoints, expected.keypoints, atol=1e-3)


def test_inspect_draws_a_model_and_a_set(partcrf, figures, tmp_path):
    partcrf("inspect", "fast", "--out", tmp_path)
    assert "Subjects: 120" in partcrf("inspect", figures, "--out", tmp_path).out
    for name in "influence", "kernels", "heatmaps", "samples":
        assert np.std(Image.open(tmp_path / f"{name}.png").convert("L")) > 10
