"""The recipe of the shipped weights, in small."""

import keras
import numpy as np

from keras_partcrf.layers import TransformerBlock
from recipes.regularizers import LayerwiseAdam, Occluders, StochasticDepth
from tests.helpers import TINY, python


def test_it_trains_the_detector_the_crf_and_the_finder_on_jax(figures, monkeypatch):
    monkeypatch.setenv("KERAS_BACKEND", "jax")
    monkeypatch.setenv("JAX_DISABLE_MOST_OPTIMIZATIONS", "1")
    code = f"""
import sys
import numpy as np
from keras_partcrf import data, models
from keras_partcrf.training.fine_tuning import starting_model
from recipes import people

poses = data.load(sys.argv[1])[:8]
small = {TINY} | dict(fast_size=0, view_batch_size=1, set_weights=(1,), crf_iterations=1)
recipe = models.preset(people.RECIPE, **small)
model, saves = starting_model(None, poses, recipe, set()), []
layers = [model.get_layer(name) for name in ("trunk_conv1_1", "crf", "keypoints")]
layers[0].trainable = False
before = [layer.get_weights() for layer in layers]
people.fit(model, poses, 0, lambda: saves.append(1), recipe, steps_at_one_rate=2)
for layer, old in zip(layers, before):
    assert not all(map(np.array_equal, layer.get_weights(), old)), layer.name
assert saves == [1] and not layers[0].trainable and layers[0].compute_dtype == "float32"
"""
    assert python("-c", code, figures).startswith("Step 2,")


def test_an_occluder_is_one_rectangle_of_another_crop():
    crops = np.arange(200, dtype="float32")[:, None, None, None] * np.ones((40, 40, 3), "float32")
    changed = np.array(Occluders()(crops) != crops)[..., 0]
    assert (changed == changed.any(axis=2)[:, :, None] & changed.any(axis=1)[:, None]).all()
    assert 70 < changed.any(axis=(1, 2)).sum() < 130 and changed.mean(axis=(1, 2)).max() < 0.15


def test_skipping_a_block_keeps_its_mean():
    before, after = np.ones((4000, 1, 1), "float32"), np.full((4000, 1, 1), 4, "float32")
    tokens = np.array(StochasticDepth(0.25)([before, after]))
    assert set(tokens.flat) == {1, 5} and abs(tokens.mean() - 4) < 0.1


def test_earlier_blocks_learn_more_slowly():
    blocks = [TransformerBlock(1, 2, name=x) for x in ("trunk_block1", "trunk_block12", "head")]
    for block in blocks:
        block(np.zeros((1, 2, 2)))
    biases = [block.mix[1] for block in blocks]
    LayerwiseAdam(trunk_rate=0.1, learning_rate=1.0).apply(3 * [keras.ops.ones(2)], biases)
    np.testing.assert_allclose([-x[0] for x in biases], [0.1 * 0.87**11, 0.1, 1], rtol=1e-3)
