import json
from pathlib import Path

import pytest

from tests.cli.squares import write_image, write_video

BOX, OTHER = [10, 20, 30, 40], [50, 5, 20, 20]


def given(content, name="boxes.json"):
    Path(name).write_text(json.dumps(content), encoding="utf-8-sig")
    return "--boxes", name


def named(*names):
    return given([{"file_name": name, "bbox": [n, 0, 9, 9]} for n, name in enumerate(names)])


def test_coco_detections_give_a_pose_for_each_person(predict, saved):
    write_image(Path("in/000000000785.png"))
    write_image(Path("in/000000000009.png"), (5, 5))
    kinds = [(785, 1), (785, 18), (785.0, 1)]
    printed = predict(
        "in", *given([{"image_id": x, "category_id": y, "bbox": BOX} for x, y in kinds])
    )
    assert saved("image_id", "bbox") == [(785, BOX)] * 2
    assert "other categories, not used: 1" in printed.err
    assert "No box was given for in/000000000009.png" in printed.err


def test_people_are_chosen_by_name_and_keep_their_detectors_score(predict, saved):
    write_image(Path("b/x.png"))
    labels = {
        "images": [{"id": 1, "file_name": "a\\x.png"}, {"id": 2, "file_name": "b\\X.PNG"}],
        "categories": [{"id": 1, "name": "car"}, {"id": 2, "name": "Person"}],
        "annotations": [
            {"image_id": image, "category_id": kind, "bbox": BOX, "score": 0.5}
            for image in (1, 2)
            for kind in (1, 2)
        ],
    }
    printed = predict("b", *given(labels), status=1).err
    assert "none of the inputs: 1. The first is entry 2, for a\\x.png" in printed
    assert saved("image_id", "category_id", "score") == [(2, 2, 0.5)]


@pytest.mark.parametrize(
    "name",
    [
        "x.png",
        "left/x.png",
        "./day1/left/x.png",
        "D:\\lab\\day1\\left\\X.png",
        "{}/day1/left/x.png",
    ],
)
def test_a_name_matches_from_any_folder_or_machine(predict, saved, name):
    predict(write_image(Path("day1/left/x.png")), *named(name.format(Path.cwd())))
    assert len(saved()) == 1


@pytest.mark.parametrize("name", ["right/x.png", "day2/left/x.png", "/lab/day2/left/x.png"])
@pytest.mark.parametrize("inputs", ["day1", "day1/left/x.png"])
def test_another_folders_box_is_never_used(predict, name, inputs):
    write_image(Path("day1/left/x.png"))
    assert "no box has the `file_name`" in predict(inputs, *named(name), status=1).err
    assert not Path("out").exists()


def test_namesakes_are_told_apart_by_their_folders_or_refused(predict, saved):
    for name in "a/x.png", "b/x.png":
        write_image(Path(name))
    assert "x.png could be a/x.png or b/x.png" in predict("a", "b", *named("x.png"), status=1).err
    assert (
        "both /1/a/x.png and /2/a/x.png"
        in predict("a", *named("/1/a/x.png", "/2/a/x.png"), status=1).err
    )
    predict("a", "b", *named("b/x.png", "a/x.png"))
    assert [(name, box[0]) for name, box in saved("file_name", "bbox")] == [
        ("a/x.png", 1),
        ("b/x.png", 0),
    ]


@pytest.mark.parametrize(
    "entry, cause",
    [
        ({"bbox": [0.1, 0.2, 0.5, 1.0], "frame": 0}, "not fractions"),
        ({"bbox": [1, 2, 3], "frame": 0}, "must be (x, y, width, height)"),
        ({"bbox": BOX, "frame": 0, "score": "high"}, "`score` must be"),
        ({"bbox": BOX}, "needs a `frame`"),
        ({"bbox": BOX, "frame": -1}, "needs a `frame`"),
    ],
)
def test_a_bad_entry_is_named(predict, entry, cause):
    printed = predict(write_video(Path("a.mov"), [()]), *given([entry]), status=1).err
    assert "boxes.json, entry 1" in printed and cause in printed


def test_a_videos_boxes_go_by_frame(predict, saved):
    write_video(Path("a.mov"), [((5, 5),)] * 3)
    boxes = [(2, BOX, 0.5), (0, BOX, 1), (2.0, OTHER, 0.6)]
    entries = [{"file_name": "a.mov", "frame": x, "bbox": y, "score": z} for x, y, z in boxes]
    predict("a.mov", *given(entries))
    assert saved("frame", "track_id", "bbox") == [(0, 0, BOX), (2, 0, BOX), (2, 1, OTHER)]
    late = given([*entries, entries[0] | {"frame": 3}])
    printed = predict("a.mov", *late, "--max-instances", 1, "--overwrite", status=1).err
    assert "boxes of 1 frame from 3 on were not used" in printed
    assert saved("frame", "bbox") == [(0, BOX), (2, OTHER)]


def test_one_video_needs_no_name_but_never_takes_anothers_boxes(predict, saved):
    entries = [{"image_id": key, "frame": 0, "bbox": box} for key, box in [(7, BOX), ("b", OTHER)]]
    printed = predict(write_video(Path("a.mov"), [()]), *given(entries), status=1).err
    assert "entry 2, for image_id b" in printed and saved("bbox") == [BOX]


@pytest.mark.parametrize("name", ["keypoints.json", "keypoints.partial.json"])
def test_the_file_of_boxes_is_never_overwritten(predict, saved, name):
    Path("out").mkdir()
    boxes = given([{"bbox": BOX}], f"out/{name}")
    before = Path("out", name).read_bytes()
    printed = predict(write_image(Path("a.png")), *boxes, "--overwrite", status=1).err
    assert "both an input and an output" in printed and Path("out", name).read_bytes() == before
