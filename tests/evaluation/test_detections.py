import itertools
import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from keras_partcrf import Skeleton
from keras_partcrf.data.pose_set import PoseSet
from keras_partcrf.evaluation import Detections, evaluate_detections
from keras_partcrf.evaluation.matching import match

SKELETON = Skeleton("abc")
SHAPE = np.array([[0, 0], [30, 60], [60, 0]], float)  # In a box of 60, so its reach is 20.
NOBODY = [np.nan] * 4


def labels(*subjects, ignored=(), **fields):
    """A subject is (image, x), and an ignored row (image, box)."""
    paths, shifts = zip(*subjects, strict=True)
    corners = np.column_stack([shifts, np.zeros(len(shifts))])
    boxes = np.column_stack([corners, np.full_like(corners, 60)])
    if ignored:
        images, areas = zip(*ignored, strict=True)
        unposed = np.full((len(images), 3, 2), np.nan)
        fields["ignored"] = PoseSet(SKELETON, np.array(images), unposed, np.float32(areas))
    return PoseSet(SKELETON, np.array(paths), SHAPE + corners[:, None], boxes, **fields)


def found(*detections):
    """Each is (image, x) or (image, x, score)."""
    poses = labels(*(row[:2] for row in detections))
    scores = np.array([(*row, 1)[2] for row in detections])
    return Detections(poses.paths, poses.keypoints, scores, SKELETON.joints)


def counts(poses, detections, **options):
    summary = evaluate_detections(poses, detections, **options).to_dict()
    return summary["missed_subjects"], summary["false_subjects"]


def test_a_far_detection_is_a_miss_and_a_false_subject_and_no_error_in_pixels():
    report = evaluate_detections(labels(("i", 0), ("i", 200)), found(("i", 500), ("i", 202)))
    assert (report.missed.tolist(), report.false.keypoints[:, 0, 0].tolist()) == ([1, 0], [500])
    assert (report.mean, report.pixel_errors["mean"]) == (50, 2)
    assert "Missed subjects: 1 of 2\nFalse subjects: 1\n" in report.table()


def test_a_second_detection_of_one_subject_is_false():
    assert counts(labels(("i", 0)), found(("i", 5), ("i", 1))) == (0, 1)


def test_a_missed_subject_does_not_take_the_detection_of_one_that_it_touches():
    assert match(labels(("i", 0), ("i", 15)), found(("i", 15), ("i", 30))).tolist() == [-1, 0]


def test_one_wild_joint_is_an_error_and_not_a_miss():
    detections = found(("i", 0))
    detections.keypoints[0, 0] += 900
    assert counts(labels(("i", 0)), detections) == (0, 0)


def test_scores_under_the_threshold_do_not_count():
    poses, detections = labels(("i", 0)), found(("i", 0, 0.2), ("i", 300, 0.25))
    assert counts(poses, detections, threshold=0.2) == (0, 1)
    assert counts(poses, detections, threshold=0.3) == (1, 0)


def test_only_labels_that_list_everyone_make_a_detection_false():
    detections = found(("i", 0), ("i", 300), ("j", 0), ("j", 300))
    poses = labels(("i", 0), ("j", 0), exhaustive=np.array([True, False]))
    assert evaluate_detections(poses, detections).false.paths.tolist() == ["i"]
    assert counts(replace(poses, exhaustive=np.zeros(2, bool)), detections) == (0, None)


def test_ignored_boxes_excuse_detections_and_are_no_images_of_nobody():
    crowd = [100, 0, 300, 300]
    ignored = [("i", crowd), ("crowd", crowd), ("wall", NOBODY), ("sky", NOBODY)]
    poses = labels(("i", 0), ignored=ignored)
    detections = found(("i", 0), ("i", 75), ("crowd", 65), ("wall", 0), ("wall", 200))
    report = evaluate_detections(poses, detections)
    assert report.false.paths.tolist() == ["crowd", "wall", "wall"]
    assert "Images of nobody with a pose: 1 of 2 (50.0%)" in report.table()
    # Joints that are out of view stray, so a detection's own box counts before their extent.
    boxed = replace(found(("crowd", 65)), boxes=np.array([[100.0, 0, 25, 60]]))
    assert counts(poses, boxed) == (1, 0)


@pytest.mark.parametrize("metric", ["ap", "pck", "pcp"])
def test_finding_nothing_scores_zero(metric):
    skeleton = Skeleton.coco()
    points = np.random.default_rng(0).uniform(0, 99, (1, 17, 2))
    poses = PoseSet(skeleton, np.array(["i"]), points, np.array([[0.0, 0, 99, 99]]))
    nothing = Detections(poses.paths, points, np.ones(1), skeleton.joints)[:0]
    report = evaluate_detections(poses, nothing, metric=metric)
    assert (report.mean, report.to_dict()["mean_error_px"]) == (0, None)
    assert "Missed subjects: 1 of 1" in report.table()


@given(st.integers(0, 10**6))
def test_matching_costs_the_least_of_all_pairings(seed):
    random = np.random.default_rng(seed)
    poses = labels(*(("i", x) for x in random.uniform(0, 60, 3)))
    detections = found(*(("i", x) for x in random.uniform(0, 60, random.integers(1, 5))))
    detections.keypoints[:] += random.normal(0, 6, detections.keypoints.shape)

    def cost(row, index):
        if index < 0:
            return 20
        gaps = sorted(map(math.dist, poses.keypoints[row], detections.keypoints[index]))
        return np.minimum(gaps, 20).mean() if gaps[1] < 20 else math.inf

    pairings = itertools.permutations([*range(len(detections.paths)), -1, -1, -1], 3)
    least = min(sum(map(cost, range(3), pairing)) for pairing in pairings)
    assert sum(map(cost, range(3), match(poses, detections))) == pytest.approx(least)
