"""Each format is opened by the library that its users open it with."""

import csv
import json
import sys
from fractions import Fraction
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sleap_io
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from keras_partcrf import Skeleton
from keras_partcrf.io.results import store
from tests.cli.squares import (
    JOINT_SCORE,
    SquareEstimator,
    joints_at,
    scene,
    write_image,
    write_video,
)
from tests.io.clips import write_clip
from tests.io.image_files import PLAIN, difference, write_kind

FRAMES = [
    (None, None),
    ((10, 30), (50, 40)),
    (None, (52, 41)),
    (None, None),
    ((14, 33), None),
    (None, None),
]
# [frame, individual, joint, x and y]
EXPECTED = np.array([[joints_at(x or (np.nan, np.nan)) for x in frame] for frame in FRAMES])


@pytest.fixture(autouse=True)
def small_store(monkeypatch):
    """So that these few poses go to disk, and come back in several pieces."""
    monkeypatch.setattr(store, "_BYTES_IN_MEMORY", 100)
    monkeypatch.setattr(store, "_ROWS_AT_ONCE", 3)


def read_deeplabcut(path, levels):
    table = pd.read_csv(path, header=list(range(levels)))
    assert list(table.columns[0]) == [
        "scorer",
        *["individuals"] * (levels - 3),
        "bodyparts",
        "coords",
    ]
    return table.iloc[:, 0].tolist(), table.iloc[:, 1:].to_numpy().reshape(len(table), -1, 3, 3)


def test_pycocotools_scores_cocos_skeleton_as_it_is(predict, monkeypatch):
    shipped = Skeleton.mpii().union(Skeleton.coco())
    monkeypatch.setattr(SquareEstimator, "skeleton", shipped)
    order = [shipped.joints.index(name) for name in Skeleton.coco().joints]
    people = [(785, (10, 30)), (785, (50, 40)), (9, (70, 5))]
    write_image(Path("in/000000000785.png"), people[0][1], people[1][1])
    write_image(Path("in/000000000009.png"), people[2][1])
    annotations = [
        {"id": number, "image_id": image, "category_id": 1, "iscrowd": 0, "num_keypoints": 17}
        | {"area": 100, "bbox": [*corner, 20, 20]}
        | {"keypoints": np.c_[joints_at(corner, 21)[order], [2] * 17].ravel().tolist()}
        for number, (image, corner) in enumerate(people, 1)
    ]
    labels = {"info": {}, "images": [{"id": 785}, {"id": 9}], "categories": [{"id": 1}]}
    Path("labels.json").write_text(json.dumps(labels | {"annotations": annotations}))
    predict("in", "--skeleton", "coco")
    truth = COCO("labels.json")
    scoring = COCOeval(truth, truth.loadRes("out/keypoints.json"), "keypoints")
    scoring.evaluate(), scoring.accumulate(), scoring.summarize()
    assert scoring.stats[0] == pytest.approx(1)


def test_a_skeleton_that_the_model_lacks_is_refused(predict):
    printed = predict(write_image(Path("a.png")), "--skeleton", "coco", status=1).err
    assert "joints the model lacks: nose" in printed


def test_the_table_has_time_and_track_and_keeps_a_formula_as_text(predict):
    predict(
        write_image(Path("=1+1.png"), (3, 4)), write_video(Path("a.mov"), FRAMES), "--format", "csv"
    )
    image, *video = csv.DictReader(Path("out/keypoints.csv").read_text().splitlines())
    assert (image["file_name"], image["right_x"], image["time"]) == ("'=1+1.png", "23.0", "")
    places = [" ".join([row["frame"], row["time"], row["track_id"]]) for row in video]
    assert places == ["1 0.1 0", "1 0.1 1", "2 0.2 1", "4 0.4 0"]


def test_deeplabcut_gets_a_file_for_each_video_with_a_row_for_every_frame(predict):
    write_video(Path("in/two.mov"), FRAMES)
    write_video(Path("in/one.mov"), [frame[:1] for frame in FRAMES])
    write_image(Path("in/a.png"))
    write_image(Path("in/b.png"), *FRAMES[1])
    predict("in", "--format", "dlc", "--no-overlays")
    for name, levels, count in ("two", 4, 2), ("one", 3, 1):
        frames, values = read_deeplabcut(f"out/{name}.pose.csv", levels)
        assert frames == [*range(6)] and np.nanmin(values[..., 2]) == JOINT_SCORE
        np.testing.assert_array_equal(values[..., :2], EXPECTED[:, :count])
    names, values = read_deeplabcut("out/keypoints.csv", 4)
    assert names == ["in/a.png", "in/b.png"]
    np.testing.assert_array_equal(values[..., :2], EXPECTED[:2])
    predict("in/one.mov", "--format", "dlc", "--max-instances", 3, "--overwrite")
    assert read_deeplabcut("out/one.pose.csv", 4)[1].shape == (6, 3, 3, 3)


def test_sleap_opens_the_tracks_with_their_frames(predict, monkeypatch):
    write_video(Path("a.mov"), FRAMES)
    write_image(Path("b.png"), *FRAMES[1])
    predict("a.mov", "b.png", "--format", "slp")
    monkeypatch.chdir("out")
    labels = sleap_io.load_slp("keypoints.slp")
    np.testing.assert_array_equal(labels.numpy(video=0), EXPECTED)
    skeleton = labels.skeleton
    assert skeleton.edge_names == [("left", "right")] and len(skeleton.symmetries) == 1
    for frame in labels[0], labels[-1]:
        np.testing.assert_array_equal(frame.image, scene(*FRAMES[1]))
        np.testing.assert_array_equal(frame.numpy(), EXPECTED[1])
        assert [x.score for x in frame.predicted_instances] == pytest.approx([0.9, 0.7])


@pytest.mark.parametrize("name", ["6.JPEG", "3.TIFF", "1.WEBP", "1.PNG"])
def test_sleap_shows_each_image_as_the_model_saw_it(predict, name):
    predict(write_kind(Path(), name), "--format", "slp")
    assert difference(sleap_io.load_slp("out/keypoints.slp")[0].image, PLAIN) < 4
    assert Path("out/upright").exists() == (name != "1.PNG")


def test_sleap_shows_a_turned_video_as_the_model_saw_it(predict):
    write_video(Path("a.mov"), FRAMES, prepare=lambda stream: stream.set_display_rotation(90))
    predict("a.mov", "--format", "slp")
    shown = sleap_io.load_slp("out/keypoints.slp")[0].image
    np.testing.assert_array_equal(shown, np.rot90(scene(*FRAMES[1])))


def test_other_tools_get_the_stored_pixels_of_a_stretched_video(predict, saved):
    def widen(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(2)

    write_clip(Path("a.mp4"), [scene((10, 30))], options={"qp": "0"}, prepare=widen)
    for file_format in "json", "dlc", "slp":
        predict("a.mp4", "--format", file_format, "--no-overlays")
    assert saved("keypoints")[0][:2] == [20, 30]
    assert read_deeplabcut("out/a.pose.csv", 3)[1][0, 0, 0, :2].tolist() == [9.75, 30]
    labels = sleap_io.load_slp("out/keypoints.slp", open_videos=False)
    assert labels[0].numpy()[0, 0].tolist() == [9.75, 30]
    assert list(labels.video.shape) == [1, 90, 120, 3]


def test_a_missing_extra_is_named_before_any_work(predict, monkeypatch):
    monkeypatch.setitem(sys.modules, "sleap_io", None)
    assert "keras_partcrf[sleap]" in predict("a.png", "--format", "slp", status=1).err


@pytest.mark.parametrize("file_format, individuals", [("dlc", 1), ("dlc", 2), ("slp", 2)])
def test_movement_loads_the_tracks(predict, file_format, individuals):
    from movement.io import load_poses as load

    write_video(Path("a.mov"), [frame[:individuals] for frame in FRAMES])
    predict("a.mov", "--format", file_format, "--no-overlays")
    (path,) = Path("out").iterdir()
    poses = (load.from_dlc_file if file_format == "dlc" else load.from_sleap_file)(path)
    # Its axes are time, space, keypoint and individual.
    np.testing.assert_array_equal(
        poses.position.values.transpose(0, 3, 2, 1), EXPECTED[:, :individuals]
    )
    assert np.nanmax(poses.confidence) == pytest.approx(JOINT_SCORE)
