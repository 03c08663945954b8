"""The spectral way on JAX, XLA, SavedModel and LiteRT; the op where Keras would choose XLA."""

import os
import subprocess
import sys

import keras
import numpy as np
import pytest
import tensorflow as tf

from tests.crf import reference
from tests.crf.reference import random_crf, random_heatmaps

ON_JAX = """
import sys
sys.modules["tensorflow"] = None
import keras, numpy as np
import keras_partcrf.layers.crf

model, heatmaps = keras.saving.load_model("model.keras"), np.load("heatmaps.npy")
np.save("outputs.npy", model.predict_on_batch(heatmaps))
model.compile(keras.optimizers.Adam(1e-2), "mse")
losses = [model.train_on_batch(heatmaps, heatmaps) for _ in range(10)]
assert losses[-1] < losses[0], losses

model.layers[-1].set_filtering("lattice")
try:
    model(heatmaps)
except RuntimeError as error:
    print(error)
"""


def model_and_answer(filtering="spectral"):
    layer, terms = random_crf(9, 10, 3, filtering=filtering)
    inputs, heatmaps = keras.Input((9, 10, 3)), random_heatmaps(1, 9, 10, 3)
    return keras.Model(inputs, layer(inputs)), heatmaps, reference.solve(layer, heatmaps[0], terms)


def test_jax_runs_and_trains_a_saved_layer_without_tensorflow(tmp_path):
    pytest.importorskip("jax")
    model, heatmaps, expected = model_and_answer()
    model.save(tmp_path / "model.keras")
    np.save(tmp_path / "heatmaps.npy", heatmaps)
    paths = os.pathsep.join(map(os.path.abspath, sys.path))
    environment = {**os.environ, "KERAS_BACKEND": "jax", "PYTHONPATH": paths}
    result = subprocess.run(
        [sys.executable, "-c", ON_JAX],
        cwd=tmp_path,
        env=environment,
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr
    assert "need Keras's TensorFlow backend, not 'jax'" in result.stdout
    np.testing.assert_allclose(np.load(tmp_path / "outputs.npy")[0], expected, atol=1e-3)


def test_xla_predicts_and_trains():
    model, heatmaps, expected = model_and_answer()
    model.compile(keras.optimizers.Adam(1e-2), "mse", jit_compile=True)
    assert model.jit_compile is True
    before = model.predict_on_batch(heatmaps)
    np.testing.assert_allclose(before[0], expected, atol=1e-3)
    model.train_on_batch(heatmaps, heatmaps)
    after = model.predict_on_batch(heatmaps)
    assert np.mean((after - heatmaps) ** 2) < np.mean((before - heatmaps) ** 2)
    np.testing.assert_allclose(after, model(heatmaps, training=True), atol=1e-5)


def test_auto_leaves_xla_off_for_the_op_where_keras_sees_a_gpu(monkeypatch):
    model, heatmaps, _ = model_and_answer()
    with monkeypatch.context() as patch:
        gpu = tf.config.PhysicalDevice("/physical_device:GPU:0", "GPU")
        patch.setattr(tf.config, "list_physical_devices", lambda *_: [gpu])
        model.compile("adam", "mse", jit_compile="auto")
        assert model.jit_compile is True
        model.layers[-1].set_filtering("lattice")
        model.compile("adam", "mse", jit_compile="auto")
        assert model.jit_compile is False
    assert np.isfinite(model.fit(heatmaps, heatmaps, verbose=0).history["loss"]).all()


def test_saved_model_and_litert_builtins_compute_the_same(tmp_path):
    model, heatmaps, expected = model_and_answer()
    model.export(tmp_path, input_signature=[tf.TensorSpec(heatmaps.shape)], verbose=False)
    loaded = tf.saved_model.load(tmp_path)
    np.testing.assert_allclose(loaded.serve(heatmaps)[0], expected, atol=1e-3)

    converter = tf.lite.TFLiteConverter.from_saved_model(str(tmp_path))
    converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS]
    interpreter = tf.lite.Interpreter(model_content=converter.convert())
    interpreter.allocate_tensors()
    interpreter.set_tensor(interpreter.get_input_details()[0]["index"], heatmaps)
    interpreter.invoke()
    outputs = interpreter.get_tensor(interpreter.get_output_details()[0]["index"])
    np.testing.assert_allclose(outputs[0], expected, atol=1e-3)
