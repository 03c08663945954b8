import argparse
import json
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

from keras_partcrf import InputError, Skeleton
from keras_partcrf.cli import evaluate as command
from keras_partcrf.data.loading import load
from tests.evaluation.fakes import fake_poses
from tests.readers.label_files import coco_content, write_coco, write_json, write_picture


@pytest.fixture
def run(capsys):
    def printed(*words):
        parser = argparse.ArgumentParser()
        command.add_arguments(parser)
        command.run(parser.parse_args(map(str, words)))
        out = capsys.readouterr().out
        return json.loads(out) if "--json" in words else out

    return printed


@pytest.fixture
def model(monkeypatch):
    """Stands in for the estimator. A test gives it methods, and finds how it was `loaded`."""

    def load_model(*arguments, runtime):
        fake.loaded = (*arguments, runtime)
        return fake

    fake = SimpleNamespace()
    module = SimpleNamespace(PoseEstimator=SimpleNamespace(load=load_model))
    monkeypatch.setitem(sys.modules, "keras_partcrf.estimator", module)
    return fake


@pytest.fixture
def photos(tmp_path):
    """COCO labels of two people with joints, one with a box alone, and an image of nobody."""
    points = np.random.default_rng(0).integers(1, 99, (17, 2))
    triples, box = np.column_stack([points, [2] * 17]).ravel().tolist(), {"bbox": [0, 0, 99, 99]}
    rows = [("a.jpg", triples, box), ("b.jpg", triples, box), ("box.jpg", [0] * 51, box)]
    content = coco_content(Skeleton.coco().joints, rows)
    content["images"].append({"id": 99, "file_name": "nobody.jpg"})
    for image in content["images"]:
        write_picture(tmp_path / image["file_name"], (100, 100))
    return write_json(tmp_path / "test.json", content), points


@pytest.mark.parametrize(
    "name, metric, row, total",
    [
        ("wei_2016", "pck", [97.8, 92.5, 87.0, 83.9, 91.5, 90.8, 89.9], 90.50),
        ("yang_2016", "pck", [90.6, 78.1, 73.8, 68.8, 74.8, 69.9, 58.9], 73.56),
        ("fan_2015", "pck", [92.4, 75.2, 65.3, 64.0, 75.7, 68.3, 70.4], 73.04),
        ("wei_2016", "pcp", [98.0, 92.2, 89.1, 85.8, 77.9, 95.0], 88.3),
        ("yang_2016", "pcp", [95.6, 78.5, 71.8, 72.2, 61.8, 83.9], 74.8),
        ("fan_2015", "pcp", [95.4, 77.7, 69.8, 62.8, 49.1, 86.6], 70.1),
    ],
)
def test_published_lsp_figures(real_data, run, name, metric, row, total):
    predictions = real_data / f"published/lsp/{name}.mat"
    options = ["--metric", "pcp"] if metric == "pcp" else []
    report = run(real_data / "lsp", "--predictions", predictions, "--json", *options)
    assert report["mean"] == pytest.approx(total, abs=0.051 if options else 0)
    assert list(report["groups"].values()) == pytest.approx(row, abs=0.051)


@pytest.mark.parametrize("name, total", [("hourglass_8", 89.09), ("hourglass_2", 87.30)])
@pytest.mark.parametrize(
    "labels", ["mpii", "mpii/annot/gt_valid.mat", "published/mpii/mpii_val.json"]
)
def test_published_mpii_figures(real_data, run, labels, name, total):
    predictions = real_data / f"published/mpii/{name}.mat"
    report = run(real_data / labels, "--predictions", predictions, "--json")
    assert (report["mean"], report["title"], report["people"]) == (total, "PCKh@0.5", 2958)


def test_out_writes_the_report_and_its_pictures(tmp_path, run):
    labels = write_coco(tmp_path / "test.json", ["$\\bad{$", "_tail"], ["$a^{$.jpg"])
    entry = {"image_id": 10, "keypoints": [0, 0, 1, 9, 9, 1]}
    words = labels, "--predictions", write_json(tmp_path / "r.json", [entry]), "--out", tmp_path
    assert "50.00" in run(*words)
    assert json.loads((tmp_path / "report.json").read_text())["mean"] == 50
    assert not (tmp_path / "worst.png").exists()
    write_picture(tmp_path / load(labels, "all").paths[0])
    run(*words)
    for name in "curves.png", "worst.png":
        assert np.asarray(Image.open(tmp_path / name)).std() > 10


def test_a_models_stages_are_scored_in_order(tmp_path, run, model):
    labels = write_coco(tmp_path / "test.json", "pq")
    keypoints = load(labels, "all").keypoints
    stages = {"stage_1": fake_poses(keypoints + 9, "pq"), "crf": fake_poses(keypoints, "pq")}
    model.predict_stages = lambda paths, boxes, progress: stages
    words = labels, "--model", "m.keras", "--stages", "--mirror", "--scales", 0.9, 1.1, "--json"
    with pytest.raises(InputError, match=r"a\.jpg is missing"):
        run(*words)
    write_picture(tmp_path / "a.jpg")
    report = run(*words, "--runtime", "keras")
    assert (report["mean"], report["stages"]) == (100, {"stage_1": 0, "crf": 100})
    assert model.loaded == ("m.keras", True, [0.9, 1.1], "keras")


def test_detect_ranks_all_for_ap_and_counts_from_the_threshold(photos, run, model, tmp_path):
    labels, points = photos
    scores = {"nobody.jpg": 0.9, "a.jpg": 0.8, "box.jpg": 0.7, "b.jpg": 0.03}

    def detect(images, max_instances, threshold, progress):
        ranks = np.array([scores[Path(image).name] for image in images])
        found = fake_poses([points] * len(images), Skeleton.coco().joints, instance_scores=ranks)
        return found[ranks >= threshold]

    model.detect = detect
    keys = "missed_subjects", "false_subjects", "empty_images", "empty_images_with_pose"
    report = run(labels, "--detect", "--json", "--out", tmp_path / "out")
    # Behind one false detection, both people are found at a precision of 2 in 3.
    assert (report["mean"], report["source"]) == (66.67, "detect")
    assert [report[key] for key in keys] == [1, 1, 1, 1]
    assert report["empty_images_with_pose_percent"] == 100
    report = run(labels, "--detect", "--json", "--threshold", 0.95)
    assert (report["mean"], [report[key] for key in keys]) == (66.67, [2, 0, 1, 0])
    assert run(labels, "--detect", "--json", "--metric", "pck")["mean"] == 50
    (tmp_path / "nobody.jpg").unlink()
    with pytest.raises(InputError, match=r"nobody\.jpg is missing"):
        run(labels, "--detect")


def test_labelled_boxes_are_given_and_ap_ranks_by_instance_score(photos, run, model):
    labels, points = photos
    fields = {"scores": np.array([[0.1] * 17, [0.9] * 17]), "instance_scores": np.array([0.9, 0.1])}
    found = fake_poses([points, points + 500], Skeleton.coco().joints, **fields)
    model.predict = lambda paths, boxes, progress: found
    report = run(labels, "--json")
    assert (report["mean"], report["source"], report["false_subjects"]) == (50.5, "boxes", None)
    with pytest.raises(InputError, match="--threshold is for finding subjects"):
        run(labels, "--threshold", 0.5)


def test_labels_without_boxes_make_the_model_find_its_subjects(tmp_path, run, model):
    labels = write_coco(tmp_path / "test.json", "pq")
    write_picture(tmp_path / "a.jpg")
    right = fake_poses(load(labels, "all").keypoints, "pq")
    model.predict = lambda paths, boxes, progress: right
    model.detect = lambda images, max_instances, threshold, progress: right[: max_instances or 0]
    printed = run(labels, "--out", tmp_path)
    assert "found the subjects itself" in printed and "Missed subjects: 1 of 1" in printed
    assert run(labels, "--max-instances", 1, "--json")["mean"] == 100
    printed = run(labels, "--no-detect")
    assert "boxes around the labelled joints" in printed and "100.00" in printed


def test_a_files_detections_all_count_unless_a_threshold_is_given(photos, run, tmp_path):
    labels, points = photos
    entry = {"keypoints": np.column_stack([points, [1] * 17]).ravel().tolist(), "score": 0.01}
    path = write_json(tmp_path / "r.json", [entry | {"image_id": key} for key in (10, 99)])
    for options, expected in ([], (1, 1)), (["--threshold", 0.5], (2, 0)):
        report = run(labels, "--predictions", path, "--json", *options)
        assert (report["missed_subjects"], report["false_subjects"]) == expected


def test_another_class_is_false_where_one_is_chosen(tmp_path, partcrf):
    rows = [("a.jpg", [1, 1, 2, 50, 50, 2], {}), ("b.jpg", [2, 2, 2, 7, 7, 2], {"category_id": 2})]
    content = coco_content(["1", "2"], rows, name="spoon")
    content["categories"].append({"id": 2, "name": "tongs", "keypoints": ["1", "2"]})
    entries = [{"file_name": name, "keypoints": points * 2} for name, points, _ in rows]
    words = "evaluate", write_json(tmp_path / "test.json", content), "--json", "--predictions"
    assert "--class" in partcrf(*words, write_json(tmp_path / "both.json", entries)).err
    entries = [{"file_name": name, "keypoints": points} for name, points, _ in rows]
    printed = partcrf(*words, write_json(tmp_path / "r.json", entries), "--class", "spoon").out
    assert [json.loads(printed)[key] for key in ("mean", "people", "false_subjects")] == [100, 1, 1]


@pytest.mark.parametrize(
    "words, message",
    [
        (["--predictions", "r.json", "--mirror"], "does not go with --predictions"),
        (["--predictions", "r.json", "--detect"], "does not go with --predictions"),
        (["--predictions", "r.json", "--metric", "best"], "one of pck"),
        (["--detect", "--stages"], "does not go with --detect"),
        (["--detect", "--threshold", 30], "from 0 to 1"),
    ],
)
def test_mistaken_options(run, words, message):
    with pytest.raises(InputError, match=message):
        run("data", *words)


def test_importing_loads_no_heavy_library():
    code = (
        "import sys, keras_partcrf.evaluation, keras_partcrf.drawing.reports; print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert {"keras", "tensorflow", "matplotlib"}.isdisjoint(loaded)
