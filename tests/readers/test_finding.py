"""What a finder learns from: boxes, images of nobody, and which images list everyone."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from keras_partcrf import InputError, Skeleton
from keras_partcrf.data import PoseSet, hold_out, load, merge
from tests.readers.label_files import coco_content, write_coco, write_json, write_picture

BOX = {"bbox": [0, 0, 9, 9]}


def names(poses):
    return [Path(path).name for path in poses.paths] if poses else []


def made_up(posed, boxed=(), empty=()):
    def rows(paths, point, boxes):
        keypoints = np.full((len(paths), 1, 2), point, np.float32)
        return PoseSet(Skeleton(["a"]), np.array(paths, object), keypoints, np.float32(boxes))

    boxes = np.repeat([[1] * 4, [np.nan] * 4], [len(boxed), len(empty)], axis=0)
    ignored = rows([*boxed, *empty], np.nan, boxes)
    return replace(rows(posed, 0, np.ones((len(posed), 4))), ignored=ignored)


def test_a_subject_with_few_joints_is_as_large_as_the_usual_one(tmp_path):
    people = [
        ("a.jpg", [0, 0, 2, 100, 50, 2, 50, 20, 2, 60, 20, 2], {}),
        ("b.jpg", [200, 200, 2] + [0] * 9, {}),
        ("c.jpg", [200, 190, 2, 200, 210, 2] + [0] * 6, {}),
    ]
    poses = load(write_json(tmp_path / "x.json", coco_content("abcd", people)))
    assert_allclose(poses.boxes, [[-8, -8, 116, 66], [142, 142, 116, 116], [167, 142, 66, 116]])


def test_a_subject_that_is_one_point_takes_its_size_from_the_image(tmp_path):
    write_picture(tmp_path / "a.jpg", (500, 400))
    content = coco_content("a", [("a.jpg", [100, 100, 2], {})])
    assert_allclose(load(write_json(tmp_path / "x.json", content)).boxes, [[71, 71, 58, 58]])


def test_a_box_that_is_the_joints_extent_stays_and_counts_as_derived(tmp_path):
    people = [
        ("a.jpg", [5, 5, 2, 25, 45, 2], {"bbox": box}) for box in ([5, 5, 20, 40], [0, 0, 30, 50])
    ]
    poses = load(write_json(tmp_path / "x.json", coco_content("ab", people)))
    assert (poses.boxed.tolist(), poses.boxes[0].tolist()) == ([False, True], [5, 5, 20, 40])


def test_a_subject_with_no_joints_and_no_box_is_not_absence(tmp_path):
    people = [("a.jpg", [1, 1, 2], BOX), ("a.jpg", [0] * 3, {}), ("b.jpg", [0] * 3, {})]
    poses = load(write_json(tmp_path / "x.json", coco_content("a", people)))
    assert (poses.exhaustive.tolist(), poses.ignored) == ([False], None)


@pytest.mark.parametrize("count", [1, 24])
def test_a_small_set_trains_on_every_image_and_tests_on_none(tmp_path, count):
    path = write_coco(tmp_path / "x.json", "ab", [f"img{n + 1:02}.png" for n in range(count)])
    assert len(load(path)) == count
    with pytest.raises(InputError, match="under 25 labelled images"):
        load(path, "test")


def test_frames_of_many_videos_that_share_a_name_are_still_divided(tmp_path):
    path = write_coco(tmp_path / "x.json", "ab", [f"video{n}/img01.png" for n in range(200)])
    train, test = load(path), load(path, "test")
    assert 25 < len(test) < 55 and len(train) + len(test) == 200
    assert 8 < len(hold_out(train)[1]) < 25


@given(st.sets(st.integers(0, 60), min_size=2), st.sets(st.integers(0, 99)), st.integers(1, 20))
def test_hold_out_gives_each_side_the_ignored_rows_of_its_own_images(posed, others, at_most):
    posed, others = ([f"{n}.jpg" for n in sorted(x)] for x in (posed, others))
    poses = made_up(posed, others)
    sides = hold_out(poses, 0.3, at_most)
    train, validation = ({*names(x), *names(x.ignored)} for x in sides)
    assert not train & validation
    assert sorted(names(sides[0].ignored) + names(sides[1].ignored)) == sorted(others)
    assert names(sides[1]) == names(hold_out(replace(poses, ignored=None), 0.3, at_most)[1])


def test_validation_gets_the_same_share_of_the_images_of_nobody():
    poses = made_up([f"{n}.jpg" for n in range(2000)], empty=[f"e{n}.jpg" for n in range(2000)])
    assert 160 < len(hold_out(poses, 0.1)[1].ignored) < 240
    assert 30 < len(hold_out(poses, 0.1, at_most=50)[1].ignored) < 70


def test_selecting_rows_never_turns_a_subject_into_background():
    poses = replace(made_up(["a", "a", "b", "c"], ["a", "b", "c"], ["e"]), findings=("Odd",))[1:3]
    assert poses.exhaustive.tolist() == [False, True]
    assert names(poses.ignored) == ["a", "b", "e"]
    assert (poses.ignored.exhaustive.tolist(), poses.findings) == ([False, True, True], ("Odd",))


def test_merging_keeps_what_each_set_says_of_its_rows():
    first = replace(made_up(["a"], empty=["b", "e"]), exhaustive=np.array([False]), findings=("X",))
    second = replace(made_up(["b"], ["b"], ["e", "f"]), boxed=np.array([False]), findings=("Y",))
    poses = merge([first, second])
    assert (poses.exhaustive.tolist(), poses.boxed.tolist()) == ([False, True], [True, False])
    assert (names(poses.ignored), poses.ignored.sources.tolist()) == (["e", "b", "f"], [0, 1, 1])
    assert poses.findings == ("X", "Y")


@pytest.mark.parametrize("empty, kept", [(3, 3), (4, 0)])
def test_a_set_that_is_mostly_empty_is_mostly_unlabelled(tmp_path, empty, kept):
    content = coco_content("a", [("a.jpg", [1, 1, 2], BOX)])
    content["images"] += [{"id": n, "file_name": f"{n}.jpg"} for n in range(empty)]
    poses = load(write_json(tmp_path / "x.json", content))
    assert (len(poses.ignored or ()), len(poses.findings)) == (kept, int(not kept))
