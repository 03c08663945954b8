"""The dense CRF against brute force and pydensecrf, and as a user's Keras code meets it."""

import keras
import numpy as np
import pytest
import skimage
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st

from keras_partcrf.layers import DenseCRF
from tests.crf import reference


def softmax(logits):
    odds = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return odds / odds.sum(axis=-1, keepdims=True)


def noisy_regions(batch, height, width, classes, seed=0):
    """Probabilities, an image, and the true labels: upright stripes of one colour each."""
    random = np.random.default_rng(seed)
    labels = np.broadcast_to(np.arange(width) * classes // width, (batch, height, width))
    image = random.uniform(20, 235, (classes, 3))[labels] + random.normal(0, 4, (*labels.shape, 3))
    logits = np.eye(classes)[labels] + random.normal(0, 1, (*labels.shape, classes))
    return softmax(logits).astype("float32"), image.astype("float32"), labels


def as_model(layer, classes):
    inputs = [keras.Input((None, None, classes)), keras.Input((None, None, 3))]
    return keras.Model(inputs, layer(*inputs))


def brute_force(probabilities, image, layer, compatibilities):
    places, colours = reference.positions(*image.shape[:2]), image.reshape(-1, 3)
    looks = np.hstack([places / layer.appearance_width, colours / layer.colour_width])
    pairwise = 0
    for weight, x in [
        (layer.smoothness_weight, places / layer.smoothness_width),
        (layer.appearance_weight, looks),
    ]:
        kernel = np.exp(-np.square(x[:, None] - x[None]).sum(axis=-1) / 2)
        pairwise += weight * kernel / np.sqrt(np.outer(kernel.sum(1), kernel.sum(1)))
    start = beliefs = probabilities.reshape(len(places), -1)
    for _ in range(layer.iterations):
        beliefs = softmax(np.log(start) + pairwise @ beliefs @ compatibilities)
    return beliefs.reshape(probabilities.shape)


@pytest.mark.parametrize("weights", [(3, 0), (0, 4), (1, 3)], ids=str)
@pytest.mark.parametrize("iterations", [1, 4])
def test_it_is_close_to_brute_force(weights, iterations):
    probabilities, image, _ = noisy_regions(2, 14, 19, 3)
    layer = DenseCRF(iterations, weights[0], 2.0, weights[1], 6.0, 20.0)
    layer.build(probabilities.shape, image.shape)
    compatibilities = np.eye(3) + np.random.default_rng(1).normal(0, 0.3, (3, 3))
    layer.compatibilities.assign(compatibilities)
    for actual, start, own in zip(layer(probabilities, image), probabilities, image, strict=True):
        expected = brute_force(start, own, layer, compatibilities)
        assert np.linalg.norm(actual - expected) < 0.05 * np.linalg.norm(expected - start)


def test_it_picks_pydensecrfs_labels():
    pytest.importorskip("pydensecrf")
    from benchmarks.crf import made_up_segmentation
    from benchmarks.densecrf_peer import peer_crf

    image = skimage.data.coffee()[::3, ::3]
    probabilities = made_up_segmentation(image, 8)
    expected = peer_crf(probabilities, image).argmax(axis=-1)
    assert np.mean(probabilities.argmax(axis=-1) == expected) < 0.8
    assert np.mean(np.argmax(DenseCRF()(probabilities[None], image[None]), -1) == expected) > 0.98


def test_a_new_layer_mends_noisy_labels_even_where_they_are_certain():
    probabilities, image, labels = noisy_regions(1, 30, 40, 4)
    probabilities[0, 5, 5] = 0, 1, 0, 0
    assert np.mean(probabilities.argmax(axis=-1) == labels) < 0.6
    np.testing.assert_array_equal(np.argmax(DenseCRF()(probabilities, image), axis=-1), labels)


def test_one_channel_is_the_foreground_of_two():
    probabilities, image, _ = noisy_regions(1, 9, 8, 2)
    expected = DenseCRF(1)(probabilities, image)[..., 1:]
    np.testing.assert_allclose(DenseCRF(1)(probabilities[..., 1:], image), expected, atol=1e-5)


@pytest.fixture(scope="module")
def model():
    return as_model(DenseCRF(2), 3)


@settings(max_examples=8)
@given(st.integers(0, 3), st.integers(1, 9), st.integers(1, 9), st.integers(0, 99))
def test_one_graph_takes_any_batch_and_size(model, batch, height, width, seed):
    probabilities, image, _ = noisy_regions(batch, height, width, 3, seed)
    outputs = model.predict_on_batch([probabilities, image])
    assert outputs.shape == probabilities.shape
    np.testing.assert_allclose(outputs.sum(axis=-1), 1, atol=1e-5)
    for n, output in enumerate(outputs):
        alone = model([probabilities[n : n + 1], image[n : n + 1]])
        np.testing.assert_allclose(output, alone[0], atol=1e-4)


def test_other_types_and_mixed_precision_compute_in_float32():
    probabilities, image, _ = noisy_regions(1, 8, 8, 3)
    layer = DenseCRF(1, dtype="mixed_bfloat16")
    actual = layer(probabilities.astype("float64"), image.round().astype("uint8"))
    assert actual.dtype == as_model(layer, 3).output.dtype == "float32"
    np.testing.assert_allclose(actual, DenseCRF(1)(probabilities, image.round()), atol=1e-6)


def test_gradients_match_finite_differences():
    probabilities, image, _ = noisy_regions(1, 10, 12, 3)
    layer, probabilities = DenseCRF(2, 1, 2, 2, 6), tf.Variable(0.7 * probabilities + 0.1)
    image = image[..., :1]  # With more features the lattice jumps between simplices.
    probe = np.random.default_rng(2).normal(size=probabilities.shape).astype("float32")
    with tf.GradientTape() as tape:
        loss = tf.reduce_sum(layer(probabilities, image) * probe)
    variables = [probabilities, *layer.trainable_weights]
    gradients = tape.gradient(loss, variables)
    assert np.all(gradients[1])
    for variable, gradient in zip(variables, gradients, strict=True):
        start, step = variable.numpy(), 2e-4 * gradient / np.linalg.norm(gradient)
        ends = []
        for sign in 1, -1, 0:
            variable.assign(start + sign * step)
            ends.append(np.sum(layer(probabilities, image).numpy() * probe, dtype=float))
        assert (ends[0] - ends[1]) / 2 == pytest.approx(np.sum(gradient * step), rel=0.03)


def test_it_learns_and_is_saved(tmp_path):
    probabilities, image, labels = noisy_regions(4, 10, 12, 3)
    layer = DenseCRF(2, smoothness_weight=0.2, appearance_weight=0.5)
    model = as_model(layer, 3)
    model.compile(keras.optimizers.Adam(0.05), "sparse_categorical_crossentropy")
    losses = model.fit([probabilities, image], labels, epochs=25, verbose=0).history["loss"]
    assert losses[-1] < losses[0] / 3 and layer.settings()["appearance_weight"] > 1
    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    np.testing.assert_array_equal(loaded([probabilities, image]), model([probabilities, image]))
    assert not loaded.layers[-1].supports_jit


def test_logits_and_an_image_on_its_side_are_refused_in_a_graph():
    model = as_model(DenseCRF(1), 3)
    traced = tf.function(model, input_signature=[[tf.TensorSpec(x.shape) for x in model.inputs]])
    probabilities, image, _ = noisy_regions(1, 4, 6, 3)
    with pytest.raises(tf.errors.InvalidArgumentError, match="softmax to logits"):
        traced([np.log(probabilities), image])
    with pytest.raises(tf.errors.InvalidArgumentError, match="`image` must have the batch"):
        traced([probabilities, image.swapaxes(1, 2)])


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: DenseCRF(0), "`iterations`.*0"),
        (lambda: DenseCRF(colour_width=0), "`colour_width`.*above 0"),
        (lambda: DenseCRF(appearance_weight=-1), "`appearance_weight`.*-1"),
        (lambda: DenseCRF()(np.ones((4, 5, 2)), np.ones((4, 5, 3))), r"`probabilities`.*\(4, 5, 2"),
        (lambda: DenseCRF()(np.ones((1, 4, 5, 2)), np.ones((1, 8, 9, 3))), r"`image`.*\(1, 8, 9"),
    ],
)
def test_errors_name_the_argument_and_the_value(make, message):
    with pytest.raises(ValueError, match=message):
        make()
