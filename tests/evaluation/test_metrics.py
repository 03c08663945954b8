import json
import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from keras_partcrf import InputError, Skeleton
from keras_partcrf.data.loading import load
from keras_partcrf.data.pose_set import PoseSet
from keras_partcrf.evaluation import evaluate, read_predictions
from tests.readers.label_files import coco_content, write_coco, write_json, write_mat

LSP, MPII, COCO_PERSON = Skeleton.lsp(), Skeleton.mpii(), Skeleton.coco()


def people(skeleton, count=1, seed=0, **fields):
    """Joints on whole pixels, with a torso of 50 and a box of 200."""
    points = np.random.default_rng(seed).integers(0, 200, (count, len(skeleton.joints), 2))
    if skeleton.torso:
        points[:, list(skeleton.torso)] = [[10, 10], [40, 50]]
    paths, boxes = np.array([f"{row}.jpg" for row in range(count)]), [[0, 0, 100, 200]] * count
    return PoseSet(skeleton, paths, points.astype("float32"), np.float32(boxes), **fields)


def moved(poses, **offsets):
    keypoints = poses.keypoints.astype(float)
    for name, offset in offsets.items():
        keypoints[:, poses.skeleton.joints.index(name), 0] += offset
    return keypoints


def test_pck_counts_the_threshold_as_right_and_no_prediction_as_wrong():
    poses = people(LSP)
    report = evaluate(poses, moved(poses, neck=10, head_top=10.01, left_wrist=np.nan))
    assert (report.title, report.missing) == ("PCK@0.2", 1)
    assert report.mean == pytest.approx(100 * 12 / 14)
    assert report.groups == {"Head": 50, "Wri": 50} | dict.fromkeys(
        ["Sho", "Elb", "Hip", "Knee", "Ank"], 100
    )


@given(st.integers(0, 10**6))
def test_pck_equals_a_count_made_joint_by_joint(seed):
    random, poses = np.random.default_rng(seed), people(LSP, 12, seed)
    predicted = poses.keypoints + random.normal(0, 8, poses.keypoints.shape)
    poses.keypoints[1:][random.random((11, 14)) < 0.2] = np.nan
    predicted[random.random((12, 14)) < 0.1] = np.nan
    hits, left_out = [], 0
    for truth, guess in zip(poses.keypoints.tolist(), predicted.tolist(), strict=True):
        if math.isnan(torso := math.dist(truth[9], truth[2])):
            left_out += 1
            continue
        pairs = zip(truth, guess, strict=True)
        hits += [math.dist(a, b) <= 0.2 * torso for a, b in pairs if not math.isnan(a[0])]
    order = random.permutation(14)
    report = evaluate(poses, predicted[:, order], [LSP.joints[at] for at in order])
    assert report.mean == pytest.approx(100 * sum(hits) / len(hits))
    assert (report.people, report.left_out) == (12 - left_out, left_out)


def test_pckh_uses_the_head_and_leaves_out_pelvis_and_thorax():
    poses = people(MPII, metric="pckh", head_sizes=np.array([60.0]))
    report = evaluate(poses, moved(poses, pelvis=99, thorax=99, neck=30, left_knee=31))
    assert report.mean == pytest.approx(100 * 13 / 14)
    with pytest.raises(InputError, match="PCKh needs MPII's head sizes"):
        evaluate(replace(poses, head_sizes=None), poses.keypoints)


def test_flic_scores_elbows_and_wrists():
    poses = people(COCO_PERSON, metric="flic")
    report = evaluate(poses, moved(poses, nose=99, left_wrist=11))
    assert (report.mean, report.groups) == (75, {"Elb": 100, "Wri": 50})


def test_pcp_needs_both_ends_of_a_part():
    poses = people(Skeleton("abc", [("a", "b"), ("b", "c")]))
    poses.keypoints[0] = [[0, 0], [0, 20], [0, 60]]
    report = evaluate(poses, moved(poses, b=15), metric="pcp")
    assert report.per_joint == {"a-b": 0, "b-c": 100}


def test_auc_is_the_mean_height_of_the_curve():
    poses = people(LSP)
    # Every error is 0.105 torsos, so the curve rises from 0 to 100 between 0.10 and 0.11.
    assert evaluate(poses, poses.keypoints + np.array([5.25, 0])).auc == pytest.approx(47.5)


@pytest.mark.parametrize("box", [[0, 0, 100, 200], [0, 0, 4000, 3000]])
def test_other_skeletons_get_a_tolerance_from_their_joints_however_loose_the_box(box):
    poses = people(Skeleton("abcd"))
    poses.keypoints[0], poses.boxes[0] = [[0, 0], [100, 50], [20, 200], [9, 9]], box
    report = evaluate(poses, moved(poses, a=1, b=10, c=11, d=np.nan))
    summary = report.to_dict()
    assert (summary["title"], summary["mean"], summary["tolerance_px"]) == ("Box PCK@0.05", 50, 10)
    assert (summary["mean_error_px"], summary["median_error_px"]) == (7.33, 10)
    assert "Tolerance in pixels: median 10.0" in report.table()
    assert evaluate(poses, poses.keypoints, metric="box").metric == "box_pck"


def test_each_joint_has_its_error_in_pixels():
    poses = people(Skeleton("ab"), 4)
    report = evaluate(poses, moved(poses, a=np.array([1, 2, 900, np.nan]), b=np.nan))
    assert report.to_dict()["joint_errors_px"] == {
        "a": {"mean": 301, "median": 2},
        "b": {"mean": None, "median": None},
    }
    assert report.table().splitlines()[-2].split() == ["a", "301.00", "2.00", "50.0"]


def test_only_shared_joints_are_scored_and_the_report_says_so():
    poses = people(COCO_PERSON, metric="ap")
    predicted = np.zeros((1, 14, 2))
    predicted[0, :12] = poses.keypoints[0, [COCO_PERSON.joints.index(x) for x in LSP.joints[:12]]]
    report = evaluate(poses, predicted, LSP.joints)
    assert (report.metric, report.mean, set(report.joints)) == ("pck", 100, set(LSP.joints[:12]))
    assert "not scored: nose, left_eye" in report.table()
    with pytest.raises(InputError, match="the predictions have no nose"):
        evaluate(poses, predicted, LSP.joints, metric="ap")
    with pytest.raises(InputError, match="none of the labels' joints"):
        evaluate(poses, predicted[:, :2], ["p", "q"])


def test_ap_equals_pycocotools_on_the_files_themselves(tmp_path):
    random, rows, results = np.random.default_rng(0), [], []
    for at in range(24):
        side, kind = 50 + 8 * at, at % 6
        points = random.integers(0, side, (17, 2))
        flags = (random.random(17) < 0.8) * 2 * (kind > 1)
        fields = {"bbox": [0, 0, side, side], "area": side**2 / 2, "iscrowd": int(kind == 0)}
        triples = np.column_stack([points * (flags[:, None] > 0), flags]).ravel().tolist()
        rows.append((f"{at // 2}.jpg", triples, fields | {"num_keypoints": int(flags.sum() // 2)}))
        for image_id in [10 + at // 2] * (at % 3) + [99] * (at == 5):
            guess = np.column_stack([points + random.normal(0, 6, (17, 2)), np.ones(17)])
            entry = {"keypoints": guess.ravel().tolist(), "score": random.random()}
            results.append(entry | {"image_id": image_id, "category_id": 1})
    content = coco_content(COCO_PERSON.joints, rows) | {"info": {}}
    content["images"].append({"id": 99, "file_name": "nobody.jpg"})
    labels, path = (
        write_json(tmp_path / "x.json", content),
        write_json(tmp_path / "r.json", results),
    )

    truth = COCO(labels)
    reference = COCOeval(truth, truth.loadRes(str(path)), "keypoints")
    reference.evaluate()
    reference.accumulate()
    reference.summarize()
    poses = load(labels, "all")
    found = read_predictions(path, poses)
    report = evaluate(poses, found.keypoints, found.joints, detections=found.detections)
    assert 5 < report.mean < 95
    assert [report.mean, *report.groups.values()] == pytest.approx(100 * reference.stats)
    json.dumps(report.to_dict(), allow_nan=False)


def test_ap_ranks_rows_by_their_scores():
    poses = people(COCO_PERSON, 2, metric="ap")
    predicted = poses.keypoints + np.array([0, 500])[:, None, None]
    assert evaluate(poses, predicted, scores=[0.9, 0.1]).mean == pytest.approx(100 * 51 / 101)
    assert evaluate(poses, predicted, scores=[0.1, 0.9]).mean == pytest.approx(50 * 51 / 101)


def result(name, y):
    return {"image_id": 1, "file_name": name, "keypoints": [0, y, 1, 1, y, 1], "score": 1}


def test_results_find_their_pictures_and_people_in_any_order(tmp_path):
    pictures = ["a/0.jpg", "a/0.jpg", "b/0.jpg", "b/1.jpg"]
    poses = load(write_coco(tmp_path / "x.json", "pq", pictures), "all")
    entries = [
        result("C:\\b\\0.jpg", 2),
        result("a/0.jpg", 1),
        result("a/0.jpg", 0),
        result("z", 3),
    ]
    found = read_predictions(write_json(tmp_path / "r.json", entries), poses)
    np.testing.assert_array_equal(found.keypoints[:, 0, 1], [0, 1, 2, np.nan])


@pytest.mark.parametrize(
    "entries, message",
    [
        ([result("0.jpg", 0)], "could be .*a/0.jpg or .*b/0.jpg"),
        ([result("9.jpg", 0)], "none of its pictures"),
        ([result("a/0.jpg", 0), result("b/0.jpg", 0) | {"keypoints": [1]}], "entry 2: `keypoints`"),
        ([result("a/0.jpg", 0) | {"keypoints": [1] * 9}], "3 joints, where the labels have 2"),
        ({}, "expected COCO results"),
    ],
)
def test_faults_in_results(tmp_path, entries, message):
    poses = load(write_coco(tmp_path / "x.json", "pq", ["a/0.jpg", "b/0.jpg"]), "all")
    with pytest.raises(InputError, match=f"r.json.*{message}"):
        read_predictions(write_json(tmp_path / "r.json", entries), poses)


def test_matlab_predictions_count_from_one(tmp_path):
    poses = people(LSP, 3)
    for layout in {"pred": poses.keypoints.T + 1}, {"preds": poses.keypoints + 1}:
        path = write_mat(tmp_path / "p.mat", **layout)
        np.testing.assert_array_equal(read_predictions(path, poses).keypoints, poses.keypoints)
    with pytest.raises(InputError, match="has 3 rows and the labels have 2"):
        read_predictions(path, poses[:2])
