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
