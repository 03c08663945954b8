"""Whole images as a finder sees them, with its targets."""

import math

import numpy as np
import tensorflow as tf
import tensorflow.experimental.numpy as tnp

from keras_partcrf.data.augmentation import Augmentation
from keras_partcrf.geometry import Tensor, area, view_extent
from keras_partcrf.io.decodable import decodable_paths
from keras_partcrf.layers.finder_loss import finder_targets
from keras_partcrf.pipeline.cropping import crop_matrices
from keras_partcrf.pipeline.jitter import Dice, Subjects, draw_colours, draw_turns, turned_boxes
from keras_partcrf.pipeline.plans import Shard, carried_out, endless_plans
from keras_partcrf.pipeline.scenes import Scenes
from keras_partcrf.poses import MOST_SUBJECTS

_LOG_ZOOM = (math.log(0.7), math.log(1.4))
_STRETCH = 0.15
_SHIFT = 0.1
_LEAST_IN_VIEW = 0.25  # Of a box's area.
_SELECTIVE_SHARE = 0.12  # Images that cannot teach absence make up no more of the views.


def view_stream(
    scenes: Scenes,
    view_size: int,
    map_size: int,
    batch_size: int,
    ranges: Augmentation,
    seed: int = 0,
    first_step: int = 0,
    shard: Shard = (0, 1),
) -> tf.data.Dataset:
    """Endless batches of [B, view_size, view_size, 3] views, and their `finder_targets`."""
    paths = tf.constant(decodable_paths(scenes.paths.tolist()))
    most = int(np.clip(scenes.counts.max(), 1, MOST_SUBJECTS))
    # A camera is seldom tilted as far as a subject leans, unless it looks straight down.
    degrees = ranges.rotation if ranges.rotation >= 90 else ranges.rotation / 4

    def place(images: Tensor, seed: Tensor) -> tuple[tuple[Tensor, ...], tuple[Tensor, ...]]:
        dice = Dice(tf.size(images), seed)
        sizes, firsts, counts, exhaustive = (
            tf.gather(x, images)
            for x in (scenes.sizes, scenes.firsts, scenes.counts, scenes.exhaustive)
        )
        places = tf.range(most, dtype=tf.int64)
        listed = places < counts[:, None]
        boxes, joints, boxed, unsure = (
            tf.gather(x, tf.where(listed, firsts[:, None] + places, 0))
            for x in (scenes.boxes, scenes.joints, scenes.boxed, scenes.unsure)
        )
        axes, _ = draw_turns(degrees, ranges, dice)
        zoom = tf.exp(dice.between(*_LOG_ZOOM, 1) + dice.between(-_STRETCH, _STRETCH, 2))
        sides = view_extent(sizes, tnp) / zoom
        slack = tf.abs(sides - sizes) / 2 + _SHIFT * sizes
        centres = (sizes - 1) / 2 + slack * dice.between(-1, 1, 2)

        turned = turned_boxes(Subjects(boxes, joints, boxed), axes)
        low = (turned[..., :2] - centres[:, None] @ axes) / sides[:, None] + 0.5
        size = turned[..., 2:] / sides[:, None]
        seen = tf.clip_by_value(tf.concat([low, low + size], axis=-1), 0.0, 1.0)
        unsure |= area(seen[..., 2:] - seen[..., :2]) <= _LEAST_IN_VIEW * area(size)
        where = (
            tf.gather(paths, images),
            crop_matrices(centres, sides, axes, view_size),
            draw_colours(ranges, dice),
            tf.fill([dice.count], math.inf),
        )
        return where, (seen, listed & ~unsure, listed & unsure, exhaustive & (counts <= most))

    def finish(views: Tensor, labels: tuple[Tensor, Tensor, Tensor, Tensor]) -> tuple[Tensor, ...]:
        return views, finder_targets(*labels, map_size, tnp)

    plans = endless_plans(_turns(scenes), batch_size, seed, first_step, shard)
    return carried_out(plans, place, finish, batch_size, view_size)


def _turns(scenes: Scenes) -> np.ndarray:
    """One pass over the images, with the exhaustive ones repeated."""
    sure = np.bincount(np.repeat(np.arange(len(scenes.paths)), scenes.counts), ~scenes.unsure)
    selective = np.setdiff1d(np.flatnonzero(sure), exhaustive := np.flatnonzero(scenes.exhaustive))
    wanted = len(selective) * (1 / _SELECTIVE_SHARE - 1)
    repeats = max(1, math.ceil(wanted / max(len(exhaustive), 1)))
    return np.concatenate([selective, np.tile(exhaustive, repeats)])
