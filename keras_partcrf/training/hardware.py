"""Chooses the devices and the precision that a run trains with."""

import contextlib
import functools
import os
from pathlib import Path
from typing import Any

import tensorflow as tf

from keras_partcrf.geometry import Tensor


class MultiWorkerStrategy(tf.distribute.MultiWorkerMirroredStrategy):
    """TensorFlow's strategy, mended for the two ways in which Keras 3's `fit` calls `reduce`."""

    def reduce(self, reduce_op: Any, value: Any, axis: int | None = None) -> Any:
        def reduce_one(leaf: Tensor) -> Tensor:
            # Keras names axis 0 even for scalar logs.
            scalar = self.experimental_local_results(leaf)[0].shape.rank == 0
            parent = super(MultiWorkerStrategy, self)
            return parent.reduce(reduce_op, leaf, None if scalar else axis)

        # Keras also passes whole nested batches, where TensorFlow takes one value.
        return tf.nest.map_structure(reduce_one, value)


@functools.cache
def default_strategy() -> tf.distribute.Strategy:
    """The machines that `TF_CONFIG` lists, or else all the GPUs of this one."""
    if "TF_CONFIG" in os.environ:
        return MultiWorkerStrategy()
    if len(tf.config.list_physical_devices("GPU")) > 1:
        return tf.distribute.MirroredStrategy()
    return tf.distribute.get_strategy()


def is_chief(strategy: tf.distribute.Strategy) -> bool:
    return getattr(strategy.extended, "should_checkpoint", True)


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
