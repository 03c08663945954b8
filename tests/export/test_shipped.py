"""The shipped model through every runtime and format, and through `inspect`."""

import cv2
import numpy as np
import pytest
import skimage
import tensorflow as tf
from ai_edge_litert.interpreter import Interpreter
from PIL import Image

from benchmarks.inputs import box, photo
from examples.litert_pose import LiteRTPose
from keras_partcrf import PoseEstimator, data, evaluation
from keras_partcrf.drawing.figures import LEFT

PAIR = np.hstack([photo(256), np.dstack(3 * [cv2.resize(skimage.data.camera(), (256, 256))])])


@pytest.fixture(scope="module")
def on_keras():
    return PoseEstimator.load("fast", runtime="keras")


def test_saved_model(partcrf, tmp_path, on_keras):
    partcrf("export", "--model", "fast", "--out", tmp_path, "--max-instances", 4)
    loaded = tf.saved_model.load(tmp_path / "1")
    inputs = {"images": tf.constant(photo(140)[None]), "boxes": tf.constant([box(140)])}
    outputs = loaded.signatures["pixels"](**inputs)
    expected = on_keras.predict(photo(140), box(140))
    np.testing.assert_allclose(outputs["keypoints"], expected.keypoints, atol=0.01)

    images = [PAIR, np.dstack(3 * [skimage.data.brick()])]
    contents = tf.stack([tf.io.encode_png(image) for image in images])
    outputs, expected = loaded.signatures["detect"](contents), on_keras.detect(images)
    assert outputs["count"].numpy().tolist() == [2, 0]
    for name in "keypoints", "scores", "boxes", "instance_scores":
        np.testing.assert_allclose(outputs[name][0, :2], getattr(expected, name), atol=0.02)
        assert not np.any(outputs[name][0, 2:]) and not np.any(outputs[name][1])
    outputs = loaded.signatures["serving_default"](contents)
    assert outputs["found"].numpy().tolist() == [True, False]
    np.testing.assert_allclose(
        outputs["keypoints"][:1], on_keras.predict(PAIR).keypoints, atol=0.02
    )


def test_litert(partcrf, tmp_path, on_keras):
    partcrf("export", "--model", "fast", "--format", "litert", "--out", tmp_path)
    expected = on_keras.predict(photo(140), box(140))
    for name in "float32", "int8":
        pose = LiteRTPose(str(tmp_path / f"{name}.tflite"))(photo(140), box(140))
        seen = expected.scores[0] > 0.4
        assert seen.sum() >= 3
        np.testing.assert_allclose(pose[seen, :2], expected.keypoints[0, seen], atol=1)
    find = Interpreter(str(tmp_path / "model.tflite")).get_signature_runner("find")
    views = np.float32(photo(336)[None])
    best = on_keras.runtime.find(views)[0, 0]
    np.testing.assert_allclose(find(views=views)["boxes"][0, 0], best, atol=0.03)


@pytest.mark.parametrize("views", [{}, {"mirror": True, "scales": (0.9, 1.1)}])
def test_the_two_runtimes_agree(on_keras, views):
    quick = PoseEstimator.load("fast", **views)
    assert quick.runtime.name == "litert"
    expected = PoseEstimator(on_keras.runtime, **views).detect(PAIR)
    poses, seen = quick.predict(PAIR, expected.boxes), expected.scores > 0.4
    assert seen.sum() >= 12
    np.testing.assert_allclose(poses.keypoints[seen], expected.keypoints[seen], atol=1.5)


def test_compacting_twice_changes_nothing(partcrf, tmp_path, on_keras):
    partcrf("export", "--model", "fast", "--format", "keras", "--out", tmp_path)
    again = PoseEstimator.load(tmp_path).detect(PAIR)
    np.testing.assert_allclose(again.keypoints, on_keras.detect(PAIR).keypoints, atol=1e-3)


def test_inspect_draws_each_label_where_its_target_is(partcrf, figures, tmp_path):
    assert "Subjects: 120" in partcrf("inspect", figures, "--out", tmp_path).out
    sheet = np.pad(np.array(Image.open(tmp_path / "samples.png")), ((0, 2), (0, 2), (0, 0)))
    panels = sheet.reshape(4, 226, 4, 2, 226, 3).transpose(3, 0, 2, 1, 4, 5)
    for labels, targets in zip(*panels.reshape(2, 16, 226, 226, 3), strict=True):
        marked = (labels == LEFT).all(axis=-1)
        assert targets[marked].max(axis=-1).mean() > 2 * targets.max(axis=-1).mean()


def test_inspect_draws_a_models_crf(partcrf, tmp_path):
    partcrf("inspect", "base", "--out", tmp_path)
    for name in "influence", "kernels", "heatmaps":
        picture = np.array(Image.open(tmp_path / f"{name}.png").convert("RGB"))
        # Axes and names are grey, so only drawn values have colour.
        assert len(np.unique(picture[np.ptp(picture, axis=-1) > 30], axis=0)) > 20


@pytest.mark.parametrize("name, least", [("base", 90), ("fast", 87.5)])
def test_accuracy_on_a_sample_of_lsp(real_data, name, least):
    labels = data.load(real_data / "lsp", "test")[:100]
    poses = PoseEstimator.load(name).predict(labels.paths, labels.boxes)
    assert evaluation.evaluate(labels, poses.keypoints, poses.joints).mean > least


def test_accuracy_unaided_on_a_sample_of_coco(real_data):
    labels = data.load(real_data / "coco_people", "test")
    labels = labels[np.isin(labels.paths, np.unique(labels.paths)[:40])]
    found = evaluation.detect_all(PoseEstimator.load("base"), labels, threshold=0.2)
    assert evaluation.evaluate_detections(labels, found).mean > 34
