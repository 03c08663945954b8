"""The layer as a user's Keras code meets it."""

import json

import keras
import numpy as np
import pytest
import tensorflow as tf

from keras_partcrf.layers.crf import (
    AppearanceKernel,
    DisplacementKernel,
    MeanFieldPartCRF,
    PositionKernel,
)
from tests.crf import reference
from tests.crf.reference import WIDE, logit, random_crf, random_heatmaps

BOTH_WAYS = pytest.mark.parametrize("filtering", ["spectral", "lattice"])
BOTH_BELIEFS = pytest.mark.parametrize("beliefs", ["softmax", "sigmoid"])


def as_model(layer, shape):
    inputs = keras.Input(shape)
    return keras.Model(inputs, layer(inputs))


def every_kernel(**options):
    kernels = [
        PositionKernel(2, min_width=2, max_shift=9),
        PositionKernel(1, "lattice", trainable_shape=False, pairs=[(0, 1)]),
        AppearanceKernel([0.2, 0.3], 5, pairs=[(1, 2)]),
        DisplacementKernel(2.5, pairs=[(0, 2)]),
    ]
    layer = MeanFieldPartCRF(2, kernels, self_pairs=True, **options)
    inputs = [keras.Input((None, None, channels)) for channels in (3, 2, 4)]
    model = keras.Model(inputs, layer(inputs[0], guide=inputs[1], displacements=inputs[2]))
    random = np.random.default_rng(0)
    model.set_weights([w + random.normal(0, 0.1, w.shape) for w in model.get_weights()])
    return model, [random_heatmaps(2, 7, 9, channels) for channels in (3, 2, 4)]


@BOTH_WAYS
@BOTH_BELIEFS
def test_a_new_layer_returns_its_input_and_its_gradient(filtering, beliefs):
    heatmaps = random_heatmaps(2, 8, 9, 3)
    heatmaps[0, :4], heatmaps[0, 4:] = 0, 1
    layer = MeanFieldPartCRF(kernels=[PositionKernel(2, filtering)], beliefs=beliefs)
    inputs = tf.constant(heatmaps)
    with tf.GradientTape() as tape:
        tape.watch(inputs)
        outputs = layer(inputs, training=True)
    gradients = tape.gradient(outputs, [inputs, *layer.trainable_weights])
    np.testing.assert_allclose(outputs, heatmaps, rtol=0, atol=2e-6)
    np.testing.assert_allclose(gradients[0], 1, atol=0.1)
    assert all(np.isfinite(tf.convert_to_tensor(gradient)).all() for gradient in gradients)


def test_one_part_has_no_pairs_and_is_returned():
    heatmaps, layer = random_heatmaps(1, 5, 5, 1), MeanFieldPartCRF()
    layer.initialize_from(np.zeros((4, 1, 2)))
    np.testing.assert_allclose(layer(heatmaps), heatmaps, atol=2e-6)
    assert layer.influence().tolist() == [[0]]


@pytest.mark.parametrize("dtype", ["float64", "float16", "uint8"])
def test_other_array_types_are_converted(dtype):
    layer, _ = random_crf(6, 6, 2)
    heatmaps = random_heatmaps(1, 6, 12, 2).round()[:, :, ::2]
    np.testing.assert_array_equal(layer(heatmaps.astype(dtype)), layer(heatmaps))


@BOTH_BELIEFS
def test_one_graph_takes_any_size_and_batch(beliefs):
    model, _ = every_kernel(beliefs=beliefs)
    signature = [[tf.TensorSpec(x.shape) for x in model.inputs]]
    traced = tf.function(lambda x: model(x), input_signature=signature)
    for shape in (3, 5, 12), (1, 9, 4), (0, 6, 6):
        inputs = [random_heatmaps(*shape, channels) for channels in (3, 2, 4)]
        outputs = traced(inputs)
        assert outputs.shape == (*shape, 3)
        for n, output in enumerate(outputs):
            np.testing.assert_allclose(output, model([x[n : n + 1] for x in inputs])[0], atol=1e-5)


@BOTH_WAYS
@pytest.mark.parametrize("policy", ["mixed_bfloat16", "mixed_float16"])
def test_mixed_precision_computes_in_float32(filtering, policy):
    heatmaps = random_heatmaps(1, 6, 7, 3)
    expected = random_crf(6, 7, 3, filtering=filtering)[0](heatmaps)
    keras.config.set_dtype_policy(policy)
    try:
        layer, _ = random_crf(6, 7, 3, filtering=filtering)
        assert layer(keras.Input((6, 7, 3), dtype=layer.compute_dtype)).dtype == "float32"
        assert layer(tf.cast(heatmaps, layer.compute_dtype)).dtype == "float32"
        np.testing.assert_allclose(layer(heatmaps), expected, atol=1e-6)
    finally:
        keras.config.set_dtype_policy("float32")


def test_a_traced_graph_follows_every_weight():
    layer, _ = random_crf(8, 8, 3)
    model, heatmaps = as_model(layer, (8, 8, 3)), random_heatmaps(1, 8, 8, 3)
    for weight in layer.weights:
        before = model.predict_on_batch(heatmaps)
        weight.assign_add(np.full(weight.shape, 0.3))
        expected = layer(heatmaps, training=True)
        assert np.abs(expected - before).max() > 1e-3
        np.testing.assert_allclose(model.predict_on_batch(heatmaps), expected, atol=1e-5)
        np.testing.assert_allclose(layer(heatmaps), expected, atol=1e-5)


def test_a_traced_graph_trains_in_inference_mode():
    layer, _ = random_crf(8, 8, 3)
    heatmaps = random_heatmaps(1, 8, 8, 3)

    def gradients(training):
        with tf.GradientTape() as tape:
            outputs = layer(heatmaps, training=training)
        return list(map(tf.convert_to_tensor, tape.gradient(outputs, layer.trainable_weights)))

    for actual, expected in zip(tf.function(gradients)(False), gradients(True), strict=True):
        np.testing.assert_allclose(actual, expected, rtol=1e-3, atol=1e-4)


@BOTH_BELIEFS
def test_every_kernel_survives_pruning_saving_and_loading(tmp_path, beliefs):
    model, inputs = every_kernel(beliefs=beliefs, map_size=10)
    model.layers[-1].prune(keep=0.7)
    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    np.testing.assert_allclose(loaded(inputs), model(inputs), atol=1e-6)
    for old, new in zip(model.layers[-1].kernels, loaded.layers[-1].kernels, strict=True):
        assert old.directed_pairs == new.directed_pairs
        assert json.dumps(old.get_config()) == json.dumps(new.get_config())
        assert len(old.trainable_weights) == len(new.trainable_weights)


def test_the_meaning_of_saved_weights_is_fixed():
    layer = MeanFieldPartCRF(1, [PositionKernel(1)], tied=True)
    layer.build((None, 64, 64, 2))
    names = ["unary", "cross_unary", "coupling", "mean", "width", "angle"]
    assert [w.name for w in layer.weights] == names
    values = [0, 0], np.zeros((2, 2)), [[1.0]], [[[0.075, 0.0]]], [[[20.0, -20.0]]], [[np.pi / 8]]
    layer.set_weights(list(map(np.array, values)))
    gaussians, shift = layer.kernels[0].gaussians(), 24 * np.tanh(0.1)
    np.testing.assert_allclose(gaussians.means[:, 0], [[shift, 0], [-shift, 0]], rtol=1e-5)
    np.testing.assert_allclose(gaussians.covariances()[0, 0], np.diag([5**2, 12**2]), atol=1e-4)
    np.testing.assert_allclose(np.ravel(layer.kernels[0].compatibilities()), [8, 8, 0, 0])


def test_the_meaning_of_weights_saved_in_format_1_is_fixed():
    config = MeanFieldPartCRF(1, [PositionKernel(1, **WIDE)], "full", tied=True).get_config()
    kernel_config = config["kernels"][0]["config"]
    del config["beliefs"], config["map_size"], kernel_config["precise"], kernel_config["shape_gain"]
    layer = MeanFieldPartCRF.from_config(config)
    (kernel,) = layer.kernels
    assert kernel.precise
    layer.build((None, None, None, 2))
    assert [w.name for w in layer.weights] == ["coupling", "bias", "mean", "width", "angle"]
    values = [[1.0]], [[2.0], [-1.0]], [[[0.3, 0.0]]], [[[20.0, -20.0]]], [[np.pi / 2]]
    layer.set_weights(list(map(np.array, values)))
    shift, area = 24 * np.tanh(0.1), 2 * np.pi * 6 * 2.5
    np.testing.assert_allclose(kernel.gaussians().means[:, 0], [[shift, 0], [-shift, 0]], rtol=1e-5)
    covariance = kernel.gaussians().covariances()[0, 0]
    np.testing.assert_allclose(covariance, np.diag([2.5**2, 6**2]), atol=1e-4)
    np.testing.assert_allclose(
        np.ravel(kernel.compatibilities()) * area, [8, 8, 1, -0.5], rtol=1e-5
    )


@BOTH_WAYS
@BOTH_BELIEFS
def test_pruning_keeps_the_strongest_pairs(filtering, beliefs):
    layer, terms = random_crf(12, 12, 4, filtering=filtering, beliefs=beliefs)
    model, heatmaps = as_model(layer, (12, 12, 4)), random_heatmaps(1, 12, 12, 4)
    model.predict_on_batch(heatmaps)
    strength = np.zeros((4, 4))
    for source, target, w, mu, _ in terms:
        strength[source, target] += abs(reference.coupling_and_bias(w, mu)[0])
    np.testing.assert_allclose(layer.influence(), strength, rtol=1e-4)

    layer.prune(keep=0.25)
    strongest = strength >= np.sort(strength, axis=None)[-3]
    assert layer.kernels[0].directed_pairs == list(map(tuple, np.argwhere(strongest)))
    np.testing.assert_allclose(layer.influence(), strength * strongest, rtol=1e-4)
    np.testing.assert_allclose(model.predict_on_batch(heatmaps), layer(heatmaps), atol=1e-5)

    layer.prune(keep=0)
    if beliefs == "softmax":
        layer.unary.assign(np.zeros(4))
        layer.cross_unary.assign(np.zeros((4, 4)))
    np.testing.assert_allclose(layer(heatmaps), heatmaps, atol=2e-6)


def test_pruning_keeps_the_offset_of_the_biases():
    layer = MeanFieldPartCRF(
        1, [PositionKernel(precise=True, **WIDE)], tied=True, beliefs="sigmoid"
    )
    heatmaps = np.full((1, 48, 48, 3), 0.5, "float32")
    layer.build(heatmaps.shape)
    layer.kernels[0].set_compatibilities(np.array([[1, 0, 1, 1, 0, 1]]).T * 1e-4, -2e-3)
    before = logit(layer(heatmaps)[0, 24, 24])
    layer.prune(keep=2 / 3)
    assert layer.kept_pairs == ((0, 1), (1, 0), (1, 2), (2, 1))
    np.testing.assert_allclose(logit(layer(heatmaps)[0, 24, 24]), before, rtol=1e-3)


def test_weights_alone_bring_their_graph(tmp_path):
    heatmaps = random_heatmaps(1, 8, 8, 4)
    saved, new = (as_model(random_crf(8, 8, 4, seed)[0], (8, 8, 4)) for seed in (0, 1))
    saved.layers[-1].prune(keep=0.5)
    new.layers[-1].prune(keep=0.5)
    saved.save_weights(tmp_path / "crf.weights.h5")
    new.load_weights(tmp_path / "crf.weights.h5")
    np.testing.assert_allclose(new(heatmaps), saved(heatmaps), atol=1e-6)


def test_switching_the_filtering_keeps_the_model():
    layer, _ = random_crf(14, 14, 3, filtering="lattice")
    heatmaps = random_heatmaps(1, 14, 14, 3)
    assert layer.uses_op
    on_lattice = logit(layer(heatmaps)) - logit(heatmaps)
    layer.set_filtering("spectral")
    assert not layer.uses_op
    assert not MeanFieldPartCRF.from_config(layer.get_config()).uses_op
    exact = logit(layer(heatmaps)) - logit(heatmaps)
    assert 0 < np.linalg.norm(on_lattice - exact) < 0.15 * np.linalg.norm(exact)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: MeanFieldPartCRF(iterations=0), "`iterations`.*Received: 0"),
        (lambda: MeanFieldPartCRF(kernels=["position"]), "`kernels`.*position"),
        (lambda: MeanFieldPartCRF(pairs="ring"), "`pairs`.*ring"),
        (lambda: MeanFieldPartCRF(pairs=[(0, -1)]), "`pairs`.*-1"),
        (lambda: MeanFieldPartCRF(pairs=[0, 1]), r"`pairs`.*\[0, 1\]"),
        (lambda: MeanFieldPartCRF(pairs=[(0, 3)]).build((1, 4, 4, 3)), r"below 3.*\(0, 3\)"),
        (lambda: MeanFieldPartCRF().build((4, 4, 3)), r"`heatmaps`.*\(4, 4, 3\)"),
        (lambda: MeanFieldPartCRF(kernels=[PositionKernel()] * 2).build((1, 4, 4, 3)), "already"),
        (lambda: MeanFieldPartCRF().initialize_from(np.zeros((5, 3))), r"`centres`.*\(5, 3\)"),
        (lambda: random_crf(2, 2, 2)[0].initialize_from(np.zeros((5, 3, 2))), "people, 2, 2"),
        (lambda: MeanFieldPartCRF().prune(keep=2), "`keep`.*2"),
        (lambda: MeanFieldPartCRF().influence(), "no weights yet"),
        (lambda: PositionKernel(filtering="fft"), "`filtering`.*fft"),
        (lambda: PositionKernel(min_width=7, max_width=6), "`max_width`.*6"),
        (lambda: MeanFieldPartCRF(beliefs="soft"), "`beliefs`.*soft"),
        (lambda: MeanFieldPartCRF(map_size=0.5), "`map_size`.*0.5"),
        (lambda: random_crf(2, 2, 2)[0].kernels[0].set_compatibilities(1, 2), "`biases`.*2"),
        (lambda: AppearanceKernel([0.1, 0]), "`feature_width`.*0"),
        (lambda: DisplacementKernel(np.nan), "`width`.*nan"),
        (
            lambda: MeanFieldPartCRF(kernels=[AppearanceKernel()])(np.zeros((1, 4, 4, 2))),
            "`guide`.*None",
        ),
        (
            lambda: MeanFieldPartCRF(kernels=[DisplacementKernel()])(
                np.zeros((1, 4, 4, 2)), displacements=np.zeros((1, 4, 4, 2))
            ),
            r"`displacements`.*4 channels.*\(1, 4, 4, 2\)",
        ),
    ],
)
def test_errors_name_the_argument_and_the_value(make, message):
    with pytest.raises(ValueError, match=message):
        make()
