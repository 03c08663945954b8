import keras
import numpy as np
import pytest
import tensorflow as tf

from keras_partcrf import layers

MAPS = (2, 4, 4, 6)
CASES = [
    (lambda: layers.PReLUConv(5, 3, weight_decay=0.1), MAPS),
    (lambda: layers.SubPixel(5), MAPS),
    (lambda: layers.HeatmapHead(5, 2), MAPS),
    (lambda: layers.CentreMap(0.2), MAPS),
    (lambda: layers.PatchEmbedding(8, 2, grid=3), MAPS),
    (lambda: layers.TransformerBlock(2, 12), (2, 5, 6)),
    (lambda: layers.TokenGrid(), (2, 5, 6)),
]


@pytest.mark.parametrize("make, shape", CASES)
def test_config_shapes_batches_fusing_and_mixed_precision(make, shape):
    random = np.random.default_rng(0)
    layer, x = make(), tf.constant(random.normal(size=shape), tf.float32)
    symbolic = layer(keras.Input(shape[1:]))
    layer.set_weights([random.normal(0, 0.4, weight.shape) for weight in layer.weights])

    def output_and_gradients(training):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = layer(x, training=training)
            loss = tf.reduce_sum(tf.sin(y))
        return [y, *tape.gradient(loss, [x, *layer.trainable_weights])]

    plain = output_and_gradients(False)
    assert plain[0].shape[1:] == symbolic.shape[1:]
    for fused, expected in zip(output_and_gradients(True), plain, strict=True):
        np.testing.assert_allclose(fused, expected, atol=1e-4)
    np.testing.assert_allclose(layer(x[1:]), plain[0][1:], atol=1e-5)

    copy = type(layer).from_config(layer.get_config() | {"dtype": "mixed_bfloat16"})
    copy.build(shape)
    copy.set_weights(layer.get_weights())
    np.testing.assert_allclose(tf.cast(copy(x), "float32"), plain[0], atol=0.1)


def test_prelu_conv_equals_keras_own_layers():
    x = np.random.default_rng(0).normal(size=MAPS)
    own = layers.PReLUConv(5, 3)
    stock = keras.Sequential(
        [keras.layers.Conv2D(5, 3, padding="same"), keras.layers.PReLU(shared_axes=[1, 2])]
    )
    own(x), stock(x)
    kernel, bias, slope = own.get_weights()
    stock.set_weights([kernel, bias, slope[None, None]])
    np.testing.assert_allclose(own(x), stock(x), atol=1e-5)


@pytest.mark.parametrize("policy", ["float32", "mixed_bfloat16"])
def test_picked_patches_are_those_under_the_highest_peaks_and_go_back_in_place(policy):
    random = np.random.default_rng(0)
    tokens = np.tile(np.float32(range(1, 11))[:, None], (2, 1, 4))
    # Too close together for bfloat16 to tell apart.
    relevance = np.float32(0.5 + random.permutation(72).reshape(2, 6, 6, 1) * 1e-5)
    pick = layers.PickPatches.from_config(layers.PickPatches(0.3, dtype=policy).get_config())
    kept, choice = pick([tf.cast(tokens, pick.compute_dtype), tf.constant(relevance)])
    back = layers.ReturnPatches(dtype=policy)([tf.constant(tokens), -kept, choice])

    peaks = relevance.reshape(2, 3, 2, 3, 2).max(axis=(2, 4)).reshape(2, 9)
    chosen = np.c_[[True, True], peaks >= np.sort(peaks)[:, -3:-2]]
    assert kept.shape == (2, 4, 4)
    np.testing.assert_array_equal(np.float32(back), np.where(chosen[..., None], -tokens, tokens))


@pytest.mark.parametrize(
    "make, shape",
    [
        *(case for case in CASES if case[0]().__class__.__name__ not in ("CentreMap", "TokenGrid")),
        (lambda: layers.Finder(["trunk"], 8), (2, 17, 6)),
        (lambda: layers.Finder(["trunk"], 8), (2, 10, 10, 6)),
    ],
)
def test_every_weight_of_a_new_layer_learns(make, shape):
    layer, x = make(), tf.random.normal(shape)
    with tf.GradientTape() as tape:
        y = layer([x] if isinstance(layer, layers.Finder) else x)
        loss = tf.reduce_sum(y * tf.random.normal(y.shape))
    gradients = zip(layer.weights, tape.gradient(loss, layer.weights), strict=True)
    # A key's bias shifts all of a query's affinities alike, which softmax ignores.
    stuck = {weight.name for weight, gradient in gradients if not np.abs(gradient).max() > 1e-6}
    assert stuck <= {"key_bias"}
