"""Which rows make up each batch, and how batches of plans become batches of pixels."""

import os
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from keras_partcrf.geometry import Tensor
from keras_partcrf.pipeline.cropping import read_crop

Shard = tuple[int, int]


def endless_plans(
    turns: np.ndarray, batch_size: int, seed: int, first_step: int, shard: Shard
) -> tf.data.Dataset:
    """Full batches of (rows, seed), each set by the seed and its number alone, so runs resume.

    Each pass shuffles `turns` anew. With `shard=(index, count)`, `count` streams share out one.
    """
    rows = tf.constant(turns, tf.int64)

    def plan(number: Tensor) -> tuple[Tensor, Tensor]:
        samples = number * batch_size + tf.range(batch_size, dtype=tf.int64)
        keys = tf.pad((samples // len(turns))[:, None], ((0, 0), (0, 2)), constant_values=seed)
        places = tf.raw_ops.RandomIndexShuffle(
            index=samples % len(turns), seed=keys, max_index=np.int64(len(turns) - 1), rounds=12
        )
        chosen = tf.gather(rows, tf.reshape(places, [batch_size]))
        return chosen, tf.stack([tf.cast(seed, tf.int64), number])

    index, count = shard
    return tf.data.Dataset.counter(first_step * count + index, count).map(plan)


def carried_out(
    plans: tf.data.Dataset,
    place: Callable[[Tensor, Tensor], Any],
    finish: Callable[[Tensor, Any], Any],
    batch_size: int,
    size: int,
) -> tf.data.Dataset:
    """`place` takes a plan to `read_crop`'s arguments and labels; `finish` gets crops and those."""
    options, cores = tf.data.Options(), os.cpu_count() or 1
    # Crops run side by side, so splitting one across threads only adds hand-overs.
    options.threading.max_intra_op_parallelism = 1
    return (
        plans.map(place)
        .unbatch()
        .map(lambda where, labels: (read_crop(size, *where), labels), 2 * cores)
        .batch(batch_size)
        .map(finish, max(2, min(cores // 2, 8)))
        .prefetch(2)
        .with_options(options)
    )
