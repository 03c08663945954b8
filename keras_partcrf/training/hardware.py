"""Chooses the devices and the precision that a run trains with."""

import contextlib
import functools
import os
from pathlib import Path
from typing import Any

import tensorflow as tf

from keras_partcrf import devices


class _ForKeras:
    """Mends a strategy for the two ways in which Keras 3's `fit` calls `reduce`."""

    def reduce(self: Any, reduce_op: Any, value: Any, axis: int | None = None) -> Any:
        own = self.experimental_local_results(value)[0]
        # Keras averages a whole batch only to learn its shapes, and uint8 has no mean.
        if tf.nest.is_nested(value):
            return own
        # It also names axis 0 for scalar logs.
        axis = axis if tf.convert_to_tensor(own).shape.rank else None
        return tf.distribute.Strategy.reduce(self, reduce_op, value, axis)


class MultiWorkerStrategy(_ForKeras, tf.distribute.MultiWorkerMirroredStrategy):
    """Several machines, as `TF_CONFIG` lists them. Make it before any other TensorFlow work.

    Its arguments are those of `tf.distribute.MultiWorkerMirroredStrategy`.

    Example:
        >>> strategy = MultiWorkerStrategy()  # doctest: +SKIP
        >>> train(labels, "run", strategy=strategy)  # doctest: +SKIP
    """


class MultiDeviceStrategy(_ForKeras, tf.distribute.MirroredStrategy):
    """Several devices of one machine, by default all its GPUs.

    Its arguments are those of `tf.distribute.MirroredStrategy`.

    Example:
        >>> with MultiDeviceStrategy().scope():
        ...     model = models.build("A1", Skeleton.lsp(), crop_size=64, width=16)
    """


@functools.cache
def default_strategy() -> tf.distribute.Strategy:
    """The machines that `TF_CONFIG` lists, or else all the GPUs of this one."""
    if "TF_CONFIG" in os.environ:
        return MultiWorkerStrategy()
    if len(tf.config.list_physical_devices("GPU")) > 1:
        return MultiDeviceStrategy()
    return tf.distribute.get_strategy()


def is_chief(strategy: tf.distribute.Strategy) -> bool:
    return getattr(strategy.extended, "should_checkpoint", True)


def describe(precision: str) -> str:
    """What a run trains on, and what to do if that is not the machine's GPU."""
    if gpus := tf.config.list_physical_devices("GPU"):
        details = map(tf.config.experimental.get_device_details, gpus)
        names = ", ".join(gpu.get("device_name", "a GPU") for gpu in details)
        return f"Training on {names}, in {precision}"
    line = f"Training on {devices.cores()} CPU cores, in {precision}"
    if devices.gpu_present():
        line += (
            ". This machine has a GPU that TensorFlow cannot use. Install CUDA's libraries with "
            'this package\'s `gpu` extra, as in: pip install ".[gpu]"'
        )
    return line


def fastest_precision() -> str:
    """bfloat16 where the hardware computes in it. Elsewhere it is emulated, and slow."""
    if gpus := tf.config.list_physical_devices("GPU"):
        details = map(tf.config.experimental.get_device_details, gpus)
        native = all(gpu.get("compute_capability", (0, 0)) >= (8, 0) for gpu in details)
    else:
        native = False
        with contextlib.suppress(OSError):
            native = "avx512_bf16" in Path("/proc/cpuinfo").read_text()
    return "mixed_bfloat16" if native else "float32"
