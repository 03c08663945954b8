import json
import zipfile

import keras
import numpy as np
import pytest

from benchmarks.inputs import photo
from keras_partcrf import InputError, Skeleton, data, models
from keras_partcrf.model_paths import SHIPPED_FILE
from keras_partcrf.models.compact import to_8_bits
from tests.helpers import ROOT, TINY, dot_model, python

FIXTURES = ROOT / "tests" / "fixtures"
RELOAD = """
import sys
import keras, numpy as np
import keras_partcrf

model = keras.saving.load_model(sys.argv[1])
poses = keras_partcrf.data.load(sys.argv[2])[:4]
assert model.get_layer("keypoints").spec.skeleton == poses.skeleton
assert int(model.optimizer.iterations) == 1
print(model.evaluate(keras_partcrf.data.batches(poses, model, augment=False), verbose=0))
"""


def test_a_model_reloads_compiled_in_a_new_process(figures, tmp_path):
    poses = data.load(figures)[:4]
    model = models.build("base", poses, **TINY)
    batches = data.batches(poses, model, augment=False)
    model.fit(batches, shuffle=False, verbose=0)
    model.save(tmp_path / "m.keras")
    reloaded = json.loads(python("-c", RELOAD, tmp_path / "m.keras", figures))
    assert len(reloaded) == 5 and reloaded == pytest.approx(model.evaluate(batches, verbose=0))


@pytest.mark.parametrize("path", sorted(FIXTURES.glob("*.keras")), ids=lambda path: path.stem)
def test_files_of_every_released_format_open_whole(path):
    model, known = models.load(path), np.load(path.with_suffix(".npz"))
    assert int(model.optimizer.iterations) == known["steps"] > 0
    np.testing.assert_allclose(model(known["crops"])["crf"], known["heatmaps"], atol=1e-4)
    if "finder" in known:
        found = models.finder_of(model)(known["views"])
        np.testing.assert_allclose(found, known["finder"], atol=1e-4)
        keypoints = model(known["crops"])["keypoints"]
        np.testing.assert_allclose(keypoints, known["keypoints"], atol=0.01)


def test_a_model_runs_and_trains_on_jax_without_tensorflow(monkeypatch):
    monkeypatch.setenv("KERAS_BACKEND", "jax")
    code = """
import sys
sys.modules["tensorflow"] = None
import numpy as np
from keras_partcrf import layers, models
from keras_partcrf.spec import PoseSpec

model, known = models.load(sys.argv[1] + ".keras"), np.load(sys.argv[1] + ".npz")
outputs, spec = model.predict_on_batch(known["crops"]), PoseSpec.of(model)
np.testing.assert_allclose(outputs["crf"], known["heatmaps"], atol=1e-4)
points = outputs["keypoints"][..., :2]
maps = layers.heatmap_targets(points / 2, spec.skeleton, spec.map_size)
targets = dict.fromkeys(model.loss, maps) | {"keypoints": points}
print(*(model.train_on_batch(known["crops"], targets)[0] for _ in range(2)))
"""
    before, after = map(float, python("-c", code, FIXTURES / "format-1").split())
    assert after < before


def test_a_shipped_model_gives_the_same_pose_on_jax(monkeypatch, tmp_path):
    crops = np.float32(photo(140)[None])
    np.save(tmp_path / "crops.npy", crops)
    monkeypatch.setenv("KERAS_BACKEND", "jax")
    code = """
import sys
import numpy as np
from keras_partcrf import models

print(models.load("fast", False).predict_on_batch(np.load(sys.argv[1]))["keypoints"].tolist())
"""
    on_jax = json.loads(python("-c", code, tmp_path / "crops.npy"))
    np.testing.assert_allclose(on_jax, models.load("fast", False)(crops)["keypoints"], atol=0.05)


def test_a_compact_file_is_small_close_and_plain_keras(tmp_path):
    model = models.build("base", Skeleton("ab"), **TINY | {"width": 96, "crf": "none"})
    path = models.save_compact(model, tmp_path / "m.keras")
    assert path.stat().st_size < 1.5 * model.count_params()
    loaded = keras.saving.load_model(path, compile=False)
    for exact, rounded in zip(model.get_weights(), loaded.get_weights(), strict=True):
        assert np.abs(exact - rounded).max() <= np.abs(exact).max() / 127
    assert len(np.unique(to_8_bits(np.random.default_rng(0).normal(size=(9999, 1))))) <= 255
    with pytest.raises(InputError, match="exists"):
        models.save_compact(model, path)


def test_the_shipped_files_fit_their_budget():
    assert SHIPPED_FILE.stat().st_size <= 30e6


def rewritten(path, member, change):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, change(content) if name == member else content)


def flip_a_bit(path):
    content = bytearray(path.read_bytes())
    content[content.index(np.float32(0.123).tobytes())] ^= 1
    path.write_bytes(content)


@pytest.mark.parametrize(
    "damage, message",
    [
        (lambda path: path.unlink(), "no such model"),
        (lambda path: path.write_bytes(b""), "not a whole"),
        (lambda path: path.write_bytes(path.read_bytes()[:-99]), "not a whole"),
        (flip_a_bit, "cannot open"),
        (lambda path: rewritten(path, "config.json", lambda x: x[:99]), "cannot open"),
        (lambda path: rewritten(path, "model.weights.h5", lambda x: x[:999]), "cannot open"),
        (
            lambda path: rewritten(
                path, "config.json", lambda x: x.replace(b'_version": 2', b'_version": 99')
            ),
            "upgrade keras_partcrf",
        ),
    ],
)
def test_a_damaged_file_is_named(tmp_path, damage, message):
    constant = keras.initializers.Constant(0.123)
    dot_model(keras.layers.Dense(3, kernel_initializer=constant)).save(tmp_path / "m.keras")
    damage(tmp_path / "m.keras")
    with pytest.raises(InputError, match=f"m.keras.*{message}"):
        models.load(tmp_path / "m.keras")


def test_code_in_a_file_is_not_run(tmp_path):
    dot_model(keras.layers.Lambda(lambda x: x)).save(tmp_path / "m.keras")
    with pytest.raises(InputError, match="cannot open the model: it holds Python code") as refusal:
        models.load(tmp_path / "m.keras")
    assert "safe" not in str(refusal.value).split("m.keras")[-1]


def test_adapting_keeps_the_trunk_and_the_parts_of_the_same_name(figures):
    poses = data.load(figures)
    old = models.build("base", Skeleton(["tail", "head"]), **TINY)
    new = models.adapt(old, poses, crop_size=48)
    crops = np.random.default_rng(0).uniform(0, 255, (1, 48, 48, 3))
    before, after = models.without_crf(old, 48)(crops), new(crops)
    head = poses.skeleton.joints.index("head")
    np.testing.assert_allclose(after["stage1"][..., head], before["stage1"][..., 1], atol=1e-6)
    assert after["crf"].shape == (1, 12, 12, 17) and after["keypoints"].shape == (1, 9, 3)
