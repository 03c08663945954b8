"""Made-up cases in which the detector's highest peak is the wrong one."""

import keras
import numpy as np
import pytest
from keras import ops

from keras_partcrf.layers.crf import (
    AppearanceKernel,
    DisplacementKernel,
    MeanFieldPartCRF,
    PositionKernel,
)
from tests.crf.reference import blobs, peaks

SIZE, TRAIN, TEST = 20, 480, 100


def detections(truth, false):
    """Heatmaps in which the last part has a second, higher peak at `false`."""
    heatmaps = 0.7 * blobs(truth, SIZE, SIZE)
    heatmaps[..., -1:] = np.maximum(heatmaps[..., -1:], 0.8 * blobs(false[:, None], SIZE, SIZE))
    return heatmaps + 0.005


def share_right(heatmaps, truth):
    return np.mean(np.linalg.norm(peaks(heatmaps) - truth, axis=-1)[:, -1] < 2)


def train_and_score(forward, inputs, truth, rate=1e-2, epochs=2):
    """The share of unseen cases in which the last part's highest peak is right."""
    assert share_right(inputs[0], truth) < 0.1
    symbols = [keras.Input(x.shape[1:]) for x in inputs]
    model = keras.Model(symbols, forward(*symbols))
    model.compile(keras.optimizers.Adam(rate), "binary_crossentropy")
    targets = blobs(truth[:TRAIN], SIZE, SIZE)
    model.fit([x[:TRAIN] for x in inputs], targets, 8, epochs, verbose=0, shuffle=False)
    return share_right(model([x[TRAIN:] for x in inputs]).numpy(), truth[TRAIN:])


def either_side(seed):
    """Two parts. The second's true and false peaks lie on opposite sides of the first."""
    random = np.random.default_rng(seed)
    anchor = random.uniform(8, 11, (TRAIN + TEST, 2))
    side = random.choice([-1.0, 1.0], (TRAIN + TEST, 1))
    truth = np.stack([anchor, anchor + side * [6, 0]], axis=1)
    return random, side, truth, anchor - side * [6, 0]


@pytest.mark.parametrize(
    ("options", "initialized", "beliefs"),
    [
        ({}, True, "softmax"),
        ({}, False, "softmax"),
        ({"components": 1, "filtering": "lattice", "trainable_shape": False}, True, "sigmoid"),
    ],
    ids=["default", "uninitialized", "paper"],
)
def test_position_picks_the_peak_that_fits_the_body(options, initialized, beliefs):
    random = np.random.default_rng(0)
    anchor = random.uniform(7, 12, (TRAIN + TEST, 1, 2))
    truth = anchor + random.normal([[0, 0], [0, -5], [5, 4]], 0.5, (TRAIN + TEST, 3, 2))
    turns = random.uniform(2.2, 5.2, TRAIN + TEST)
    false = anchor[:, 0] + 6 * np.stack([np.cos(turns), np.sin(turns)], axis=-1)
    layer = MeanFieldPartCRF(kernels=[PositionKernel(**options)], beliefs=beliefs)
    if initialized:
        layer.initialize_from(truth[:TRAIN])
    assert train_and_score(layer, [detections(truth, false)], truth, rate=2e-3, epochs=5) > 0.95


def test_position_alone_cannot_tell_two_sides_apart():
    _, _, truth, false = either_side(0)
    layer = MeanFieldPartCRF()
    layer.initialize_from(truth[:TRAIN])
    assert train_and_score(layer, [detections(truth, false)], truth) < 0.65


def test_appearance_picks_the_peak_of_the_same_colour():
    random, _, truth, false = either_side(0)
    colour = random.uniform(0, 1, (len(truth), 1, 1, 3))
    own = blobs(truth, SIZE, SIZE).max(axis=-1, keepdims=True)
    other = blobs(false[:, None], SIZE, SIZE)
    clothes = np.where(own > other, colour, (colour + 0.5) % 1)
    guide = np.where(np.maximum(own, other) > 0.01, clothes, -1).astype("float32")
    layer = MeanFieldPartCRF(kernels=[AppearanceKernel(pairs=[(0, 1)])])
    inputs = [detections(truth, false), guide]
    assert train_and_score(lambda x, guide: layer(x, guide=guide), inputs, truth) > 0.95


def test_displacements_are_learned_from_the_image_through_the_op():
    _, side, truth, false = either_side(0)
    image = side[:, None, None] * (blobs(truth[:, :1], SIZE, SIZE) > 0.05)
    layer = MeanFieldPartCRF(kernels=[DisplacementKernel()])
    head = keras.layers.Dense(4, use_bias=False, kernel_initializer="zeros")

    def forward(heatmaps, image):
        return layer(heatmaps, displacements=ops.multiply(head(image), 8.0))

    assert train_and_score(forward, [detections(truth, false), image], truth) > 0.95
