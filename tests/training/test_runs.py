import json
import shutil
import zipfile

import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from keras_partcrf import InputError, data, models, training
from keras_partcrf.io.files import claimed
from keras_partcrf.spec import PoseSpec
from keras_partcrf.training import checkpoint
from tests.helpers import ROOT, TINY

QUICK = TINY | {"stages": ("JR",), "crf": "none", "verbose": False, "precision": "float32"}


def steps_of(path):
    with zipfile.ZipFile(path) as archive:
        return json.loads(archive.read("partcrf_run.json"))["progress"]["steps"]


@pytest.fixture(scope="module")
def poses(figures):
    return data.load(figures)[:20]


def test_the_command_learns_in_three_phases_and_shows_it(figures, tmp_path, partcrf):
    fields = TINY | {"width": 16, "coarse_size": 24, "coarse_until": 0.1, "trunk_rate": 1}
    settings = [f"--set={name}={value}" for name, value in fields.items()]
    train = ["train", figures, "--epochs", 25, "--out", tmp_path / "run", *settings]
    train += ["--precision", "float32"]
    assert partcrf(*train).err.count("validation loss") >= 3

    evaluate = ["evaluate", figures, "--model", tmp_path / "run", "--stages", "--json"]
    report = json.loads(partcrf(*evaluate).out)
    assert list(report["stages"]) == ["stage1", "stage2", "crf"] and report["mean"] > 35

    unaided = json.loads(partcrf(*evaluate[:4], "--detect", "--json").out)
    assert unaided["mean"] > report["mean"] - 15

    logs = EventAccumulator(str(tmp_path / "run" / "logs" / "validation")).Reload()
    tags = set(logs.Tags()["tensors"])
    assert {"loss", "box_pck", "poses", "heatmaps/crf", "crf/influence"} <= tags

    saved = (tmp_path / "run" / "model.keras").read_bytes()
    assert "finished run" in partcrf(*train, status=1).err
    assert (tmp_path / "run" / "model.keras").read_bytes() == saved


def test_a_run_killed_while_saving_resumes_to_the_same_weights(poses, tmp_path, monkeypatch):
    settings = QUICK | {"epochs": 1, "checkpoint_seconds": 0, "crf": "spectral", "coarse_size": 24}
    settings |= {"coarse_until": 0.55, "crf_start": 0.55}
    whole = models.load(training.train(poses, tmp_path / "whole", **settings))

    save = checkpoint.save

    def save_twice(model, path, settings, progress):
        if progress.steps == 3:
            (path.parent / ".model.keras.draft-x").mkdir()
            raise KeyboardInterrupt
        save(model, path, settings, progress)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(checkpoint, "save", save_twice)
        training.train(poses, tmp_path / "cut", **settings)
    assert steps_of(tmp_path / "cut" / "model.keras") == 2
    with pytest.raises(InputError, match="whose `seed` was 0, not 1"):
        training.train(poses, tmp_path / "cut", seed=1, **settings)

    resumed = models.load(training.train(poses, tmp_path / "cut", **settings))
    assert models.crf_of(resumed).influence().any()
    assert sorted(path.name for path in (tmp_path / "cut").iterdir()) == [
        "logs",
        "model.keras",
        "model.tflite",
    ]
    for ours, expected in zip(resumed.get_weights(), whole.get_weights(), strict=True):
        np.testing.assert_allclose(ours, expected, atol=1e-5)


def test_nan_stops_the_run_and_keeps_the_last_good_model(poses, tmp_path, monkeypatch):
    save = checkpoint.save

    def save_and_spoil(model, *arguments):
        save(model, *arguments)
        model.weights[0].assign(model.weights[0] * np.nan)

    monkeypatch.setattr(checkpoint, "save", save_and_spoil)
    with pytest.raises(training.DivergedError, match="step 2"):
        training.train(poses, tmp_path, epochs=1, checkpoint_seconds=0, **QUICK)
    assert all(np.isfinite(weight).all() for weight in models.load(tmp_path).get_weights())


def test_fine_tuning_takes_a_model_of_another_skeleton(poses, tmp_path):
    old = models.build("base", poses.skeleton.coco(), **TINY, crf="none")
    old.save(tmp_path / "old.keras")
    path = training.train(
        poses, tmp_path / "run", epochs=0.1, init=tmp_path / "old.keras", beta_2=0.9, verbose=False
    )
    new = models.load(path)
    assert new.optimizer.beta_2 == 0.9 and new.input_shape == old.input_shape
    assert PoseSpec.of(new).skeleton == poses.skeleton
    assert 0 < np.abs(new.get_weights()[0] - old.get_weights()[0]).max() < 0.01


def test_fine_tuning_can_change_the_architecture(poses, tmp_path):
    old = models.build("base", poses, **TINY, stages=("JR",), crf="none")
    old.save(tmp_path / "old.keras")
    grown = TINY | {"stages": ("JR", "J"), "crf": "none", "learning_rate": 1e-6, "verbose": False}
    del grown["crop_size"]
    new = models.load(
        training.train(poses, tmp_path / "run", epochs=0.1, init=tmp_path / "old.keras", **grown)
    )
    assert new.input_shape == old.input_shape
    assert new.output["stage2"].shape[-1] == 9
    for name in "trunk_conv3_1", "stage1":
        np.testing.assert_allclose(
            new.get_layer(name).kernel, old.get_layer(name).kernel, atol=1e-4
        )


def test_a_broken_picture_is_named_before_anything_is_written(poses, tmp_path):
    broken = poses[:]
    broken.paths[3] = str(tmp_path / "gone.jpg")
    with pytest.raises(InputError, match=r"gone.jpg is missing \(annotations.json, annotation"):
        training.train(broken, tmp_path / "run", **QUICK)
    assert not (tmp_path / "run").exists()


def test_two_processes_cannot_share_a_folder(poses, tmp_path):
    with claimed(tmp_path), pytest.raises(InputError, match="Another run"):
        training.train(poses, tmp_path, **QUICK)


@pytest.mark.parametrize(
    "words, message",
    [
        (["--set", "speed=9"], "the fields are"),
        (["--set", "width=wide"], "expected a value like"),
        (["--set", "error=mse"], "cross_entropy or squared"),
        (["--set", "scale=1.2"], "a least and a greatest"),
        (["--seed", "-1"], "`seed` must be"),
        (["--minutes", "-1"], "above 0"),
        (["--set", "kept_patches=0"], "must be in (0, 1]"),
        (
            ["--init", "fast", "--set", "trunk=paper", "--set", "crop_size=32"],
            "Changing trunk builds the preset anew",
        ),
    ],
)
def test_mistaken_options(figures, tmp_path, partcrf, words, message):
    assert message in partcrf("train", figures, "--out", tmp_path, *words, status=1).err


def test_an_unfinished_run_of_format_1_resumes(poses, tmp_path, partcrf, monkeypatch):
    shutil.copy(ROOT / "tests" / "fixtures" / "runs" / "format-1.keras", tmp_path / "model.keras")
    with pytest.raises(InputError, match="whose `labels` was 20 rows"):
        training.train(poses[1:], tmp_path, epochs=1, verbose=False)
    assert steps_of(tmp_path / "model.keras") == 2
    monkeypatch.setattr(data, "load", lambda *_, **__: poses)
    partcrf("train", "labels", "--out", tmp_path, "--epochs=1", "--set=width=4", "--set=shift=0.05")
    path = tmp_path / "model.keras"
    assert steps_of(path) == int(models.load(path).optimizer.iterations) == 5
