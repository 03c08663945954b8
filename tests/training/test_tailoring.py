"""What a run takes from its labels, and what it checks before and after."""

import shutil
from dataclasses import replace

import keras
import numpy as np
import pytest

from examples.beetles import walk, write_labels
from keras_partcrf import data, devices, layers, models
from keras_partcrf.models.building import assemble
from keras_partcrf.pipeline.batches import one_pass
from keras_partcrf.spec import MapSet, PoseSpec
from keras_partcrf.training import checkpoint, hardware
from keras_partcrf.training.finishing import without_harmful_crf
from keras_partcrf.training.tailoring import tailored
from tests.pipeline.test_batches import dot_set


@pytest.fixture(scope="module")
def beetles(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("beetles"), np.random.default_rng(0)
    write_labels(folder, walk(150, 2, rng)[::30], rng)
    return folder


def test_animals_from_above_turn_all_the_way_and_upright_ones_do_not(beetles, figures):
    poses = data.load(beetles)
    assert tailored("base", poses).augmentation.rotation == 180
    assert tailored("base", poses[:1]).augmentation.rotation == 180
    assert tailored("base", data.load(figures)).augmentation.rotation <= 25
    assert tailored("paper", poses) == models.preset("paper")


def test_smaller_subjects_get_a_larger_view(beetles):
    poses = data.load(beetles)
    sizes = [tailored("base", replace(poses, boxes=poses.boxes / x)).view_size for x in (1, 2, 30)]
    assert sizes[0] < sizes[1] < sizes[2] == 672


def test_a_crop_is_no_larger_than_small_subjects_need(beetles):
    poses = data.load(beetles)
    assert [tailored(name, poses).crop_size for name in ("base", "fast")] == [168, 140]
    assert tailored("base", replace(poses, boxes=4 * poses.boxes)).crop_size == 224
    assert tailored("base", poses, ["trunk"]).crop_size == 224


def test_changed_boxes_or_images_change_the_fingerprint_and_a_move_does_not(beetles, tmp_path):
    poses, moved = data.load(beetles), data.load(shutil.copytree(beetles, tmp_path / "moved"))
    known = checkpoint.fingerprint(poses)
    assert checkpoint.fingerprint(moved) == known
    assert checkpoint.fingerprint(replace(poses, boxes=poses.boxes + 1)) != known
    shutil.copy(moved.paths[-1], moved.paths[0])
    assert checkpoint.fingerprint(moved) != known


def test_a_gpu_that_cannot_be_used_is_named(monkeypatch):
    monkeypatch.setattr(hardware.tf.config, "list_physical_devices", lambda kind: [])
    for present in False, True:
        monkeypatch.setattr(devices, "gpu_present", lambda present=present: present)
        line = hardware.describe("float32")
        assert "CPU" in line and ("`gpu` extra" in line) == present


@pytest.mark.parametrize("coupling, kept", [(0.0, True), (30.0, False)])
def test_a_crf_that_hurts_is_left_out(tmp_path, coupling, kept):
    poses, images = dot_set(tmp_path, 2), keras.Input((64, 64, 3))
    crf = layers.MeanFieldPartCRF(name="crf")
    maps = {"stage1": keras.layers.AveragePooling2D(2)(images / 256)}
    maps["crf"] = crf(maps["stage1"])
    crf.kernels[0].set_compatibilities(coupling)
    spec = PoseSpec(poses.skeleton, 64, 32, (MapSet("stage1", "J"), MapSet("crf", "J")))
    losses = {name: layers.HeatmapLoss() for name in maps}
    model = assemble(images, maps, layers.Keypoints(spec), losses, models.FineTuningAdam())
    said = []
    result = without_harmful_crf(model, lambda each: one_pass(poses, each, 2), said.append)
    assert bool(models.crf_of(result)) == kept and ("is kept" in said[0]) == kept
