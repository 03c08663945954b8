"""What the finder is shown, and the crops that depend on knowing a whole image."""

from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from keras_partcrf import PoseEstimator, data
from keras_partcrf.data.augmentation import NO_AUGMENTATION
from keras_partcrf.pipeline.batches import stream
from keras_partcrf.pipeline.scenes import Scenes
from keras_partcrf.pipeline.views import view_stream
from keras_partcrf.spec import PoseSpec
from tests.helpers import DOTS, dot_model
from tests.pipeline.test_batches import first

SPEC = PoseSpec(DOTS, 40, 20)


@pytest.fixture
def poses(tmp_path):
    """A red ellipse with joints, a green one with a box alone, and an image of nobody."""
    y, x = np.mgrid[:160, :240]
    pixels = np.full((160, 240, 3), 60, np.uint8)
    pixels[((x - 70) / 15) ** 2 + ((y - 80) / 40) ** 2 <= 1] = 255, 0, 0
    pixels[((x - 160) / 25) ** 2 + ((y - 70) / 20) ** 2 <= 1] = 0, 255, 0
    paths = np.array([str(tmp_path / name) for name in ("two.png", "nobody.png")], object)
    Image.fromarray(pixels).save(paths[0])
    Image.fromarray(np.full_like(pixels, 60)).save(paths[1])
    boxes = np.float32([[135, 50, 50, 40], [np.nan] * 4])
    ignored = data.PoseSet(DOTS, paths, np.full((2, 3, 2), np.nan, np.float32), boxes)
    joints = np.float32([[[70, 50], [62, 100], [np.nan, np.nan]]])
    return data.PoseSet(DOTS, paths[:1], joints, np.float32([[55, 40, 30, 80]]), ignored=ignored)


def test_target_boxes_hug_the_pixels_under_any_turn_stretch_and_mirror(poses):
    ranges = replace(NO_AUGMENTATION, rotation=180, mirror=True)
    ((views, targets),) = first(view_stream(Scenes.of(poses), 128, 32, 24, ranges))
    checked = 0
    for view, target in zip(views, targets, strict=True):
        boxes = 128 * target[target[..., 0] > 0.999][:, 1:5]
        assert (view.max() > 100) or not len(boxes)
        for points in (np.argwhere(view[..., channel] > 150)[:, ::-1] for channel in (0, 1)):
            if len(points) and points.min() > 0 and points.max() < 127:
                drawn = np.r_[points.min(axis=0), points.max(axis=0) + 1]
                assert np.abs(boxes - drawn).max(axis=1).min() < 1.5
                checked += 1
    assert checked > 12 and sum(view.max() < 100 for view in views) == 12


def test_labels_that_leave_subjects_out_teach_no_absence(poses):
    selective = replace(poses, exhaustive=np.array([False]), ignored=None)
    scenes = Scenes.of(selective)
    ((views, targets),) = first(view_stream(scenes, 128, 32, 8, NO_AUGMENTATION))
    unlabelled = views[:, 2::4, 2::4, 1] > 150
    assert unlabelled.any() and not targets[unlabelled][:, 5].any() and targets[..., 5].any()
    assert not len(scenes.empty_boxes(10)[0])


def test_empty_crops_show_nobody_and_teach_low_scores(poses):
    ranges = replace(NO_AUGMENTATION, empty=1.0)
    ((crops, targets),) = first(stream(poses, SPEC, 32, ranges, scenes=Scenes.of(poses)))
    empty = np.isnan(targets["keypoints"]).all(axis=(1, 2))
    assert 6 < empty.sum() < 26
    assert crops[empty, 18:22, 18:22].max() < 100 and (crops[~empty, 20, 20, 0] == 255).all()
    assert not targets["heatmaps"][empty, ..., :3].any()


@pytest.mark.parametrize("hidden, expected", [(0.0, -1), (1.0, 0)])
def test_an_unlabelled_joint_is_masked_unless_it_is_said_to_be_hidden(poses, hidden, expected):
    both = poses.take([0, 0])
    both.keypoints[1, 2] = 78, 100
    ((_, targets),) = first(stream(both, SPEC, 2, replace(NO_AUGMENTATION, hidden=hidden)))
    (lacking,) = targets["heatmaps"][np.isnan(targets["keypoints"][:, 2, 0])]
    assert (lacking[..., 2] == expected).all()


def test_a_crop_is_black_beside_its_box_as_the_estimators_is(poses):
    model = dot_model(box_mask=True)
    ((crops, _),) = first(data.batches(poses, model, augment=False))
    estimated = PoseEstimator(model).network.crops(
        np.array(Image.open(poses.paths[0])), poses.boxes
    )
    np.testing.assert_allclose(crops, estimated[:, 0], atol=0.51)
    # The box is 30 wide and the margin 20, of a crop that takes in 100.
    assert crops[0].any(axis=(0, 2)).sum() == 32
