import argparse
import json
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

from keras_partcrf import InputError
from keras_partcrf.cli import evaluate as command
from keras_partcrf.data.loading import load
from tests.readers.label_files import write_coco, write_json, write_picture


@pytest.fixture
def run(capsys):
    def printed(*words):
        parser = argparse.ArgumentParser()
        command.add_arguments(parser)
        command.run(parser.parse_args(map(str, words)))
        out = capsys.readouterr().out
        return json.loads(out) if "--json" in words else out

    return printed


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


def test_a_models_stages_are_scored_in_order(tmp_path, run, monkeypatch):
    labels = write_coco(tmp_path / "test.json", "pq")
    poses = load(labels, "all")

    def load_model(model, mirror, scales):
        assert (model, mirror, scales) == ("m.keras", True, [0.9, 1.1])
        stages = {
            name: SimpleNamespace(keypoints=poses.keypoints + error, joints="pq", scores=None)
            for name, error in [("stage_1", 9), ("crf", 0)]
        }
        return SimpleNamespace(predict_stages=lambda paths, boxes, progress: stages)

    module = SimpleNamespace(PoseEstimator=SimpleNamespace(load=load_model))
    monkeypatch.setitem(sys.modules, "keras_partcrf.estimator", module)
    words = labels, "--model", "m.keras", "--stages", "--mirror", "--scales", 0.9, 1.1, "--json"
    with pytest.raises(InputError, match=r"a\.jpg is missing"):
        run(*words)
    write_picture(tmp_path / "a.jpg")
    report = run(*words)
    assert (report["mean"], report["stages"]) == (100, {"stage_1": 0, "crf": 100})


@pytest.mark.parametrize(
    "words, message",
    [(["--mirror"], "does not go with --predictions"), (["--metric", "best"], "one of pck")],
)
def test_mistaken_options(run, words, message):
    with pytest.raises(InputError, match=message):
        run("data", "--predictions", "r.json", *words)
