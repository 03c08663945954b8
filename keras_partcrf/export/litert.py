"""Converts a model for LiteRT's built-in ops."""

import contextlib
import io
import json
import logging
import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

from keras_partcrf import models
from keras_partcrf.errors import InputError
from keras_partcrf.geometry import Tensor
from keras_partcrf.io import bundle
from keras_partcrf.io.cache import cache_folder
from keras_partcrf.io.files import written_whole
from keras_partcrf.models.files import at_fast_size, require_model_file
from keras_partcrf.models.runtime import KerasRuntime
from keras_partcrf.spec import KEYPOINTS

BUNDLE_FILE = "model.tflite"


def export_litert(model: keras.Model, out: str | os.PathLike[str]) -> list[Path]:
    """Writes a model's LiteRT files into the folder `out`, and returns their paths.

    `float32.tflite` and `int8.tflite` take one crop, [1, size, size, 3] float32 RGB from 0 to 255,
    and give [1, J, 3]: x and y in the crop's pixels, and a score. `skeleton.json` names the joints.
    A model with a finder also gets `model.tflite`, which has a signature for each network.

    Args:
        model: A pose model that does not need the permutohedral op.
        out: The folder. Files that exist there are never replaced.

    Example:
        >>> export_litert(models.load("fast"), "lite")  # doctest: +SKIP
    """
    runtime = _convertible(model)
    names = ["float32.tflite", "int8.tflite", "skeleton.json"]
    paths = [Path(out, name) for name in names + [BUNDLE_FILE] * bool(runtime.finder_network)]
    if taken := [path for path in paths if path.exists()]:
        raise InputError(f"{taken[0]} exists. Export into another folder")
    network = runtime.pose_network
    frozen = _frozen("pose", lambda crop: network.function(crop)[KEYPOINTS], "crop", network.shape)
    contents = [
        _converted([frozen], quantized=False),
        _converted([frozen], quantized=True),
        json.dumps(runtime.spec.skeleton.get_config()).encode(),
    ]
    with contextlib.ExitStack() as stack:
        for path, content in zip(paths, contents, strict=False):
            stack.enter_context(written_whole(path)).write_bytes(content)
        if runtime.finder_network:
            write_bundle(model, paths[-1])
    return paths


def write_bundle(model: keras.Model, path: Path, source: Path | None = None) -> None:
    """Writes all of a model's networks, on one copy of its weights, for `LiteRTRuntime`."""
    runtimes = {bundle.POSE: _convertible(model)}
    if runtimes[bundle.POSE].spec.fast_size:
        runtimes[bundle.FAST_POSE] = KerasRuntime(at_fast_size(model))
    functions = [x for name, runtime in runtimes.items() for x in _pose_functions(name, runtime)]
    if finder := runtimes[bundle.POSE].finder_network:
        functions.append(_frozen(bundle.FIND, finder.function, "views", finder.shape))
    specs = {name: runtime.spec for name, runtime in runtimes.items()}
    bundle.write(path, _converted(functions, quantized=True), specs, source)


def convert_beside(source: Path) -> None:
    """Writes the LiteRT file that makes a `.keras` file load without Keras."""
    write_bundle(models.load(source, compile=False), source.with_suffix(".tflite"), source)


def cached_bundle(source: Path) -> Path:
    """A `.keras` file's LiteRT form, converted once into the cache."""
    require_model_file(source)
    path = cache_folder() / "litert" / f"{bundle.fingerprint(source)}.tflite"
    if not path.exists():
        write_bundle(models.load(source, compile=False), path, source)
    return path


def _convertible(model: keras.Model) -> KerasRuntime:
    if models.needs_op(model):
        raise InputError(
            "LiteRT has no permutohedral op, which this model's CRF uses. Position kernels can "
            'move to stock ops: `models.crf_of(model).set_filtering("spectral")`'
        )
    return KerasRuntime(model)


def _pose_functions(name: str, runtime: KerasRuntime) -> list[Any]:
    network, decoder = runtime.pose_network, runtime.decoder

    def pose(crops: Tensor) -> dict[str, Tensor]:
        outputs = network.function(crops)
        return {KEYPOINTS: outputs[KEYPOINTS], "heatmaps": outputs[runtime.spec.stages[-1]]}

    return [
        _frozen(name, pose, "crops", network.shape),
        _frozen(bundle.decoder(name), decoder.function, "heatmaps", decoder.shape),
    ]


@contextlib.contextmanager
def _quiet() -> Iterator[None]:
    """The converter prints as it goes, and warns of gradients that no converted model needs."""
    level = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with contextlib.redirect_stdout(io.StringIO()):
            yield
    finally:
        logging.disable(level)


@_quiet()
def _frozen(name: str, function: Callable[..., Any], argument: str, shape: Sequence[int]) -> Any:
    """A graph of one item with its weights as constants. The converter names it after `name`."""
    item = tf.TensorSpec((1, *shape), name=argument)
    traced = tf.function(lambda x: function(x), autograph=False).get_concrete_function(item)
    constant = convert_variables_to_constants_v2(traced)

    def named(x: Tensor) -> Any:
        return tf.nest.pack_sequence_as(traced.structured_outputs, constant(x))

    named.__name__ = name
    return tf.function(named, autograph=False).get_concrete_function(item)


@_quiet()
def _converted(functions: list[Any], quantized: bool) -> bytes:
    signatures = {function.graph.name: function for function in functions}
    with tempfile.TemporaryDirectory() as folder:
        options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
        tf.saved_model.save(tf.Module(), folder, signatures, options)
        converter = tf.lite.TFLiteConverter.from_saved_model(folder, list(signatures))
        converter.optimizations = [tf.lite.Optimize.DEFAULT] if quantized else []
        return converter.convert()
