"""Converts a model for LiteRT's built-in ops."""

import contextlib
import io
import json
import os
from pathlib import Path

import keras
import tensorflow as tf
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

from keras_partcrf.errors import InputError
from keras_partcrf.io.files import written_whole
from keras_partcrf.models import needs_op
from keras_partcrf.spec import KEYPOINTS, PoseSpec


def export_litert(model: keras.Model, out: str | os.PathLike[str]) -> list[Path]:
    """Writes `float32.tflite`, `int8.tflite` and `skeleton.json` into `out`, and returns them.

    Each model takes one crop, [1, size, size, 3] float32 RGB from 0 to 255, and gives [1, J, 3]:
    x and y in the crop's pixels, and a score.
    """
    if needs_op(model):
        raise InputError(
            "LiteRT has no permutohedral op, which this model's CRF uses. Position kernels can "
            'move to stock ops: `models.crf_of(model).set_filtering("spectral")`'
        )
    paths = [Path(out, name) for name in ("float32.tflite", "int8.tflite", "skeleton.json")]
    if taken := [path for path in paths if path.exists()]:
        raise InputError(f"{taken[0]} exists. Export into another folder")
    spec = PoseSpec.of(model)
    crop = tf.TensorSpec((1, spec.crop_size, spec.crop_size, 3), name="crop")
    network = tf.function(lambda crop: model(crop, training=False)[KEYPOINTS], autograph=False)
    frozen = convert_variables_to_constants_v2(network.get_concrete_function(crop))
    contents = [
        _convert(frozen, []),
        _convert(frozen, [tf.lite.Optimize.DEFAULT]),
        json.dumps(spec.skeleton.get_config()).encode(),
    ]
    with contextlib.ExitStack() as stack:
        for path, content in zip(paths, contents, strict=True):
            stack.enter_context(written_whole(path)).write_bytes(content)
    return paths


def _convert(frozen: tf.types.experimental.ConcreteFunction, optimizations: list) -> bytes:
    converter = tf.lite.TFLiteConverter.from_concrete_functions([frozen], tf.Module())
    converter.optimizations = optimizations
    with contextlib.redirect_stdout(io.StringIO()):
        return converter.convert()
