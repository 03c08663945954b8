import csv
import errno
import json
import os
import sys

import cv2
import numpy as np
import pytest
from PIL import Image

from keras_partcrf.prediction.video import Video
from tests.estimator.test_predict import BOX, PICTURE, POINTS
from tests.helpers import COMMAND, dot_model, run


@pytest.fixture
def predict(partcrf, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    dot_model().save("m.keras")
    return lambda *words, **options: partcrf(
        "predict", *words, "--model", "m.keras", "--out", "out", **options
    )


def write(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(PICTURE).save(path)


def results(folder):
    return json.loads((folder / "out" / "keypoints.json").read_text())


def points_of(record):
    return np.reshape(record["keypoints"], (3, 3))[:, :2]


def test_a_bad_file_is_reported_and_namesakes_keep_their_own_overlays(predict, tmp_path):
    for name in "a/x.png", "a/X.bmp", "b/x.png":
        write(tmp_path / name)
    (tmp_path / "a" / "bad.jpg").write_text("no picture")
    assert "bad.jpg is not a whole" in predict("a", "b", status=1).err
    records = results(tmp_path)
    assert [record["file_name"] for record in records] == ["a/X.bmp", "a/x.png", "b/x.png"]
    np.testing.assert_allclose(list(map(points_of, records)), [POINTS] * 3, atol=0.3)
    assert len(list(tmp_path.glob("out/*.pose.jpg"))) == 3
    assert "--overwrite" in predict("b", status=1).err
    assert results(tmp_path) == records


def test_coco_detections_give_a_pose_for_each_person(predict, tmp_path):
    write(tmp_path / "000000000785.png")
    kinds = [(785, 1), (785, 18), (785.0, 1), (9, 1)]
    entries = [{"image_id": key, "category_id": kind, "bbox": BOX} for key, kind in kinds]
    (tmp_path / "boxes.json").write_text(json.dumps(entries), encoding="utf-8-sig")
    predict("000000000785.png", "--boxes", "boxes.json", "--no-overlays")
    assert [record["image_id"] for record in results(tmp_path)] == [785, 785]
    np.testing.assert_allclose(points_of(results(tmp_path)[1]), POINTS, atol=0.1)


def test_people_are_chosen_by_name_and_keep_their_detectors_score(predict, tmp_path):
    write(tmp_path / "b" / "x.png")
    labels = {
        "images": [{"id": 1, "file_name": "a\\x.png"}, {"id": 2, "file_name": "b\\X.PNG"}],
        "categories": [{"id": 1, "name": "car"}, {"id": 2, "name": "Person"}],
        "annotations": [
            {"image_id": image, "category_id": kind, "bbox": BOX, "score": 0.5}
            for image in (1, 2)
            for kind in (1, 2)
        ],
    }
    (tmp_path / "boxes.json").write_text(json.dumps(labels))
    predict("b", "--boxes", "boxes.json")
    (record,) = results(tmp_path)
    assert (record["image_id"], record["category_id"]) == (2, 2) and 0.45 < record["score"] <= 0.5


def test_an_interrupted_run_keeps_its_poses(predict, tmp_path, monkeypatch):
    def interrupt(picture, path):
        raise KeyboardInterrupt

    for name in "007.png", "008.png":
        write(tmp_path / "in" / name)
    monkeypatch.setattr("keras_partcrf.prediction.job.save_picture", interrupt)
    predict("in", status=130)
    assert [record["image_id"] for record in results(tmp_path)] == [7]


def test_a_name_like_a_formula_stays_text_in_csv(predict, tmp_path):
    write(tmp_path / "=1+1.png")
    predict("=1+1.png", "--format", "csv")
    (row,) = csv.DictReader((tmp_path / "out" / "keypoints.csv").read_text().splitlines())
    assert row["file_name"] == "'=1+1.png"
    assert float(row["green_x"]) == pytest.approx(POINTS[1, 0], abs=0.3)


def write_clip(frames):
    writer = cv2.VideoWriter("clip.avi", cv2.VideoWriter.fourcc(*"FFV1"), 10, (120, 90))
    for frame in frames:
        writer.write(frame[..., ::-1])
    writer.release()


def test_a_video_that_breaks_off_is_named_and_its_poses_are_kept(predict, tmp_path):
    write_clip([PICTURE] * 40)
    os.truncate("clip.avi", (tmp_path / "clip.avi").stat().st_size // 2)
    assert "clip.avi breaks off" in predict("clip.avi", status=1).err
    assert 10 < len(results(tmp_path)) < 25


def test_video_gives_an_overlay_and_no_pose_for_empty_frames(predict, tmp_path):
    write_clip([PICTURE] * 3 + [0 * PICTURE] * 2)
    predict("clip.avi")
    assert [record["frame"] for record in results(tmp_path)] == [0, 1, 2]
    np.testing.assert_allclose(points_of(results(tmp_path)[2]), POINTS, atol=0.5)
    overlay = Video(tmp_path / "out" / "clip.pose.mp4")
    assert (overlay.fps, overlay.size, len(list(overlay))) == (10, (120, 90), 5)


def test_a_full_disk_is_named_and_earlier_results_stay(predict, tmp_path, monkeypatch):
    write(tmp_path / "a.png")
    predict("a.png")
    before = {path: path.read_bytes() for path in (tmp_path / "out").iterdir()}

    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", full)
    assert "No space left" in predict("a.png", "--overwrite", "--mirror", status=1).err
    assert {path: path.read_bytes() for path in (tmp_path / "out").iterdir()} == before


@pytest.mark.parametrize("start", [[COMMAND], ["-m", "keras_partcrf"]])
def test_help_loads_no_heavy_library(start):
    done = run(sys.executable, "-X", "importtime", *start, "--help")
    assert "predict" in done.stdout and "keras_partcrf.cli" in done.stderr
    assert "numpy" not in done.stderr


def test_a_mistake_prints_one_line_and_no_start_up_noise(tmp_path):
    done = run(COMMAND, "export", "--model", "gone.keras", "--out", tmp_path, status=1)
    assert (done.stdout, done.stderr) == ("", "partcrf: gone.keras: there is no such model file\n")
