"""Pretrained trunks against NumPy transcriptions of their published definitions."""

import json

import keras
import numpy as np
import pytest
import safetensors.numpy
from numpy.lib.stride_tricks import sliding_window_view
from scipy.special import erf, softmax

from keras_partcrf import InputError, Skeleton, models

IMAGE = np.random.default_rng(0).uniform(0, 255, (16, 16, 3))
NORMALIZED = (IMAGE / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]


class RandomWeights(dict):
    """Makes each weight when the reference first asks for it, with the shape that it gives."""

    def __call__(self, name, *shape):
        if name not in self:
            drawn = np.random.default_rng(len(self)).uniform(-0.5, 0.5, shape)
            self[name] = np.float32(drawn + name.endswith("running_var"))
        return self[name]


def windows(x, size, stride, padding, fill=0):
    padded = np.pad(x, ((padding,) * 2, (padding,) * 2, (0, 0)), constant_values=fill)
    return sliding_window_view(padded, (size, size), (0, 1))[::stride, ::stride]


def conv(x, kernel, stride, padding):
    return np.einsum("yxcij,ocij->yxo", windows(x, kernel.shape[-1], stride, padding), kernel)


def features(folder, config, weights, layer, **changes):
    (folder / "config.json").write_text(json.dumps(config))
    safetensors.numpy.save_file(dict(weights), folder / "model.safetensors")
    model = models.build(
        "base", Skeleton("ab"), trunk=str(folder), crop_size=16, width=4, crf="none", **changes
    )
    return model, np.asarray(keras.Model(model.input, model.get_layer(layer).input)(IMAGE[None]))[0]


@pytest.mark.parametrize("share", [1.0, 0.4])
def test_dinov2(tmp_path, share):
    w = RandomWeights()

    def linear(x, name, size):
        return x @ w(f"{name}.weight", size, x.shape[-1]).T + w(f"{name}.bias", size)

    def norm(x, name):
        unit = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-6)
        return unit * w(f"{name}.weight", 8) + w(f"{name}.bias", 8)

    projection = "embeddings.patch_embeddings.projection"
    x = conv(NORMALIZED, w(f"{projection}.weight", 8, 3, 4, 4), 4, 0) + w(f"{projection}.bias", 8)
    x = np.vstack([w("embeddings.cls_token", 1, 1, 8)[0], x.reshape(16, 8)])
    x = x + w("embeddings.position_embeddings", 1, 17, 8)[0]

    def through(block, x):
        y = norm(x, f"{block}.norm1")
        q, k, v = (
            linear(y, f"{block}.attention.attention.{name}", 8).reshape(len(x), 2, 4)
            for name in ("query", "key", "value")
        )
        y = np.einsum("hqk,khd->qhd", softmax(np.einsum("qhd,khd->hqk", q, k) / 2, -1), v)
        y = linear(y.reshape(len(x), 8), f"{block}.attention.output.dense", 8)
        x = x + y * w(f"{block}.layer_scale1.lambda1", 8)
        y = linear(norm(x, f"{block}.norm2"), f"{block}.mlp.fc1", 16)
        y = linear(y * (1 + erf(y / 2**0.5)) / 2, f"{block}.mlp.fc2", 8)
        x = x + y * w(f"{block}.layer_scale2.lambda1", 8)
        return x

    config = {"model_type": "dinov2", "patch_size": 4, "hidden_size": 8, "mlp_ratio": 2}
    config |= {"num_hidden_layers": 3, "num_attention_heads": 2}
    x = through("encoder.layer.0", x)
    through("encoder.layer.2", through("encoder.layer.1", x))  # Makes their weights.
    model, ours = features(tmp_path, config, w, "neck_norm", frozen_blocks=1, kept_patches=share)
    kept = np.arange(17)
    if share < 1:
        peaks = np.reshape(model(IMAGE[None])["glance"], (4, 4, 4, 4)).max(axis=(1, 3)).ravel()
        kept = np.r_[0, 1 + np.argsort(-peaks)[:7]]
    x[kept] = through("encoder.layer.2", through("encoder.layer.1", x[kept]))
    np.testing.assert_allclose(ours, x[1:].reshape(4, 4, 8), atol=1e-3)
    assert [model.get_layer(f"trunk_block{n}").trainable for n in (1, 2)] == [False, True]
    assert models.without_crf(model, 8)(IMAGE[None, :8, :8])["stage2"].shape == (1, 8, 8, 2)
    with pytest.raises(InputError, match="cannot take crops of 10"):
        models.without_crf(model, 10)


def test_resnet(tmp_path):
    w = RandomWeights()

    def conv_norm(x, conv_name, norm, filters, size, stride):
        x = conv(x, w(f"{conv_name}.weight", filters, x.shape[-1], size, size), stride, size // 2)
        x = x - w(f"{norm}.running_mean", filters)
        x = x / np.sqrt(w(f"{norm}.running_var", filters) + 1e-5)
        return x * w(f"{norm}.weight", filters) + w(f"{norm}.bias", filters)

    x = conv_norm(NORMALIZED, "conv1", "bn1", 4, 7, 2).clip(0)
    x = windows(x, 3, 2, 1, -np.inf).max(axis=(3, 4))
    for name, filters, stride in ("layer1.0", 4, 1), ("layer2.0", 6, 2), ("layer2.1", 6, 1):
        y = conv_norm(x, f"{name}.conv1", f"{name}.bn1", filters, 3, stride).clip(0)
        y = conv_norm(y, f"{name}.conv2", f"{name}.bn2", filters, 3, 1)
        if stride > 1:
            x = conv_norm(x, f"{name}.downsample.0", f"{name}.downsample.1", filters, 1, stride)
        x = (x + y).clip(0)

    _, ours = features(tmp_path, {"architecture": "resnet18"}, w, "neck_norm", trunk_depth=2)
    assert x.any()
    np.testing.assert_allclose(ours, x, atol=1e-3)


def test_a_folder_of_another_network_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"must be a DINOv2 .* or a ResNet"):
        features(tmp_path, {"model_type": "bert"}, {"x": np.zeros(1)}, "neck")
