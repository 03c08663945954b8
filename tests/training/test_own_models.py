"""A user's own trunk or model, and the settings that fine-tuning starts from."""

from dataclasses import replace

import keras
import numpy as np
import pytest

from keras_partcrf import InputError, PoseEstimator, Skeleton, data, layers, models, training
from keras_partcrf.models.variants import with_ending
from keras_partcrf.spec import PoseSpec
from keras_partcrf.training.fine_tuning import recipe_for, starting_model
from tests.helpers import TINY, dot_model, python


@pytest.fixture(scope="module")
def poses(figures):
    return data.load(figures)[:8]


def small_network():
    images = keras.Input((None, None, 3))
    return keras.Model(images, keras.layers.Conv2D(4, 16, 16, name="inner")(images))


def test_a_trunk_of_ones_own_moves_at_the_slower_rate_also_after_loading(poses, tmp_path):
    settings = TINY | {"trunk": small_network(), "crf": "none", "trunk_rate": 0.1}
    models.build("base", poses, **settings).save(tmp_path / "m.keras")
    model = models.load(tmp_path / "m.keras")
    weights = model.get_layer("trunk_own").weights[0], model.get_layer("neck").kernel
    before = [weight.numpy() for weight in weights]
    model.train_on_batch(*next(iter(data.batches(poses, model))))
    steps = [np.abs(weight - old).max() for weight, old in zip(weights, before, strict=True)]
    assert steps == pytest.approx([3e-4, 3e-3], rel=0.01)
    assert models.finder_of(models.with_finder(model, 64)).output.shape == (None, 8, 8, 5)


@pytest.mark.parametrize(
    "name, family, last",
    [
        ("ResNet50", "resnet50", "conv2_block1_out"),
        ("ResNet50V2", "resnet_v2", "conv2_block1_out"),
        ("VGG19", "vgg19", "block1_pool"),
        ("Xception", "xception", "block2_pool"),
        ("MobileNet", "mobilenet", "conv_pw_1"),
        ("MobileNetV2", "mobilenet_v2", "block_1_project"),
        ("MobileNetV3Small", "mobilenet_v3", "expanded_conv_project"),
    ],
)
def test_a_model_of_keras_applications_gets_its_own_preprocessing(name, family, last):
    whole = getattr(keras.applications, name)(include_top=False, weights=None)
    network = keras.Model(whole.input, whole.get_layer(last).output)
    images = np.random.default_rng(0).uniform(0, 255, (1, 32, 32, 3)).astype("float32")
    expected = network(getattr(keras.applications, family).preprocess_input(images.copy()))
    np.testing.assert_allclose(layers.Backbone(network)(images), expected, rtol=1e-4, atol=1e-4)


def test_a_model_that_could_not_be_opened_again_is_refused_before_training(poses, tmp_path):
    with pytest.raises(InputError, match="holds Python code"):
        training.train(poses, tmp_path / "run", dot_model(keras.layers.Lambda(lambda x: x)))
    assert not (tmp_path / "run").exists()


def test_a_classifier_is_refused_as_a_trunk():
    classifier = keras.Sequential([small_network(), keras.layers.GlobalAveragePooling2D()])
    with pytest.raises(InputError, match="include_top=False"):
        models.build("base", Skeleton("ab"), **TINY | {"trunk": classifier})


def test_a_model_of_ones_own_trains_at_its_size_and_runs_on_litert(poses, tmp_path):
    images = keras.Input((48, 48, 3))
    features = keras.layers.Conv2D(17, 5, 2, "same", name="own")(images / 255)
    maps = keras.layers.Activation("sigmoid")(features)
    keypoints = layers.Keypoints(PoseSpec(poses.skeleton, 48, 24))(maps)
    model = keras.Model(images, {"heatmaps": maps, "keypoints": keypoints})
    path = training.train(poses[:1], tmp_path, model, epochs=24, verbose=False)
    trained = models.load(path)
    assert trained.input_shape == (None, 48, 48, 3)
    assert (trained.get_layer("own").bias.numpy() < 0).all()
    quick, exact = (PoseEstimator.load(tmp_path, runtime=name) for name in ("auto", "keras"))
    assert (quick.runtime.name, exact.runtime.name) == ("litert", "keras")
    scores = [x.predict(poses.paths[0], poses.boxes[0]).scores for x in (quick, exact)]
    np.testing.assert_allclose(*scores, atol=0.01)

    model.save(path)
    assert PoseEstimator.load(tmp_path).runtime.name == "keras"


@pytest.mark.parametrize(
    "preset, fields",
    [
        ("base", TINY | {"stages": ("J", "JR", "JRB"), "weight_decay": 0.1, "crf_iterations": 2}),
        ("B1", {"crop_size": 32, "width": 8}),
        ("cpm", {"crop_size": 32, "width": 8, "stages": ("J", "J")}),
    ],
)
def test_a_file_keeps_its_settings_and_format_1_has_them_read_from_its_layers(
    poses, tmp_path, preset, fields
):
    plain = {"view_size": 0, "box_mask": False, "fine_joints": False}
    recipe = models.preset(preset, **fields | plain)
    models.build(recipe, poses.skeleton).save(tmp_path / "m.keras")
    model = models.load(tmp_path / "m.keras")
    for each in model, with_ending(model, PoseSpec.of(model), architecture=None):
        assert replace(recipe, **vars(models.architecture_of(each))) == recipe


@pytest.mark.parametrize("preset, changes", [("cpm", {}), ("G1", {"weight_decay": 0.2})])
def test_fine_tuning_under_the_default_preset_keeps_every_stage(poses, preset, changes):
    old = models.build(preset, poses.skeleton, crop_size=32, width=8)
    recipe = recipe_for(old, models.preset(), True, changes)
    new = starting_model(old, poses, recipe, set(changes))
    for ours, trained in zip(new.get_weights(), old.get_weights(), strict=True):
        np.testing.assert_array_equal(ours, trained)
    assert models.architecture_of(new).weight_decay == changes.get("weight_decay", 0)


def test_nested_crfs_are_all_found():
    lattice = layers.MeanFieldPartCRF(kernels=[layers.PositionKernel(1, "lattice")])
    last = layers.MeanFieldPartCRF()
    model = dot_model(lambda maps: last(keras.Sequential([lattice])(maps)))
    assert models.crfs_of(model) == [lattice, last] and models.crf_of(model) is last
    assert models.needs_op(model)


def test_batches_feed_fit_on_jax(figures, monkeypatch):
    monkeypatch.setenv("KERAS_BACKEND", "jax")
    code = f"""
import sys
from keras_partcrf import data, models

poses = data.load(sys.argv[1])[:8]
model = models.build("base", poses, **{TINY}, crf="none", stages=("JRB",))
print(*model.fit(data.batches(poses, model, 8, False), epochs=2, verbose=0).history["loss"])
"""
    before, after = map(float, python("-c", code, figures).split())
    assert after < before
