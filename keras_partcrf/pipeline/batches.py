"""The tf.data pipeline: decodes, crops, augments and makes targets, with no Python callback."""

import dataclasses
import math
import os
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from keras_partcrf.data.augmentation import NO_AUGMENTATION, Augmentation
from keras_partcrf.data.checks import require_pictures
from keras_partcrf.data.pose_set import PoseSet
from keras_partcrf.data.readers.joint_names import select_joints
from keras_partcrf.errors import InputError
from keras_partcrf.geometry import Tensor, rescale
from keras_partcrf.layers.targets import heatmap_targets
from keras_partcrf.pipeline.cropping import augmented_crop, to_crop
from keras_partcrf.pipeline.decoding import decode_shrunk
from keras_partcrf.pipeline.jitter import draw_jitter
from keras_partcrf.spec import KEYPOINTS, PoseSpec

MOST_PEOPLE = 16
"""The maps of everyone show this many of a picture's people, those next in the label file."""


def batches(
    poses: PoseSet,
    model: keras.Model | PoseSpec,
    batch_size: int = 16,
    augment: Augmentation | bool = True,
    seed: int = 0,
) -> tf.data.Dataset:
    """One pass over a set, as `(crops, targets)` for `model.fit`.

    Args:
        poses: The labels. Their joints are matched to the model's by name.
        model: A pose model, or the `PoseSpec` of a model of your own.
        batch_size: Crops in a batch. The last batch may be smaller.
        augment: True or an `Augmentation` shuffles and varies the crops, anew at each pass.
            False gives plain crops in order, for validation.
        seed: The same seed gives the same sequence of passes.

    Returns:
        [B, size, size, 3] uint8 crops, and a dictionary with the heatmaps of each of the model's
        outputs and, under "keypoints", the [B, J, 2] joints in the crop's pixels.
    """
    require_pictures(poses)
    rows = tf.data.Dataset.range(len(poses))
    if augment:
        rows = rows.shuffle(len(poses), seed)
    if not isinstance(augment, Augmentation):
        augment = Augmentation() if augment else NO_AUGMENTATION
    seeds = tf.data.Dataset.random(seed, rerandomize_each_iteration=True).batch(2)
    plans = tf.data.Dataset.zip(rows.batch(batch_size), seeds)
    dataset = _load(plans, poses, model, batch_size, augment)
    return dataset.apply(
        tf.data.experimental.assert_cardinality(math.ceil(len(poses) / batch_size))
    )


def stream(
    poses: PoseSet,
    model: keras.Model | PoseSpec,
    batch_size: int,
    augment: Augmentation,
    seed: int = 0,
    first_step: int = 0,
    shard: tuple[int, int] = (0, 1),
) -> tf.data.Dataset:
    """Endless full batches, each set by the seed and its number alone, so a run can resume.

    With `shard=(index, count)`, `count` streams share out the batches of one.
    """
    turns = tf.constant(_balanced_rows(poses))

    def plan(number: Tensor) -> tuple[Tensor, Tensor]:
        samples = number * batch_size + tf.range(batch_size, dtype=tf.int64)
        keys = tf.pad((samples // len(turns))[:, None], ((0, 0), (0, 2)), constant_values=seed)
        places = tf.raw_ops.RandomIndexShuffle(
            index=samples % len(turns), seed=keys, max_index=np.int64(len(turns) - 1), rounds=12
        )
        rows = tf.gather(turns, tf.reshape(places, [batch_size]))
        return rows, tf.stack([tf.cast(seed, tf.int64), number])

    index, count = shard
    numbers = tf.data.Dataset.counter(first_step * count + index, count)
    return _load(numbers.map(plan), poses, model, batch_size, augment)


def _balanced_rows(poses: PoseSet) -> np.ndarray:
    """Repeats the rows of small sets, so that a set's share follows the root of its size."""
    if poses.sources is None:
        return np.arange(len(poses))
    sizes = np.bincount(poses.sources)[poses.sources]
    return np.arange(len(poses)).repeat(np.sqrt(sizes.max() / sizes).round().astype(int))


def sample_keypoints(poses: PoseSet, spec: PoseSpec, augment: Augmentation, count: int) -> Tensor:
    """The joints of `count` training crops, [count, J, 2], with no picture read."""
    rows = np.random.default_rng(0).integers(len(poses), size=count)
    *_, people = _Labels(poses, spec, augment).place(rows, tf.constant([0, 0], tf.int64))
    return people[:, 0]


def _load(
    plans: tf.data.Dataset,
    poses: PoseSet,
    model: keras.Model | PoseSpec,
    batch_size: int,
    ranges: Augmentation,
) -> tf.data.Dataset:
    """Turns batches of (rows, seed) into batches of crops and targets."""
    if keras.backend.backend() != "tensorflow":
        raise InputError("The pipeline needs Keras's TensorFlow backend")
    spec = model if isinstance(model, PoseSpec) else PoseSpec.of(model)
    labels = _Labels(poses, spec, ranges)

    def crop(
        path: Tensor, matrix: Tensor, colours: Tensor, bottom: Tensor, people: Tensor
    ) -> tuple[Tensor, ...]:
        picture, shrunk = decode_shrunk(tf.io.read_file(path), most=tf.norm(matrix[0, :2]))
        matrix = tf.concat([matrix[:, :2] / shrunk, rescale(matrix[:, 2:], 1 / shrunk)], axis=1)
        rows = tf.cast(tf.clip_by_value(bottom / shrunk, 1, 2**30), tf.int32)
        return augmented_crop(picture[:rows], matrix, colours, spec.crop_size), people

    options = tf.data.Options()
    # Crops run side by side, so splitting one across threads only adds hand-overs.
    options.threading.max_intra_op_parallelism = 1
    return (
        plans.map(labels.place)
        .unbatch()
        .map(crop, num_parallel_calls=2 * (os.cpu_count() or 1))
        .batch(batch_size)
        .map(lambda crops, people: (crops, _targets(people, spec)), 2)
        .prefetch(2)
        .with_options(options)
    )


class _Labels:
    """A set's labels as tensors, with the way from each row to the others in its picture."""

    def __init__(self, poses: PoseSet, spec: PoseSpec, ranges: Augmentation) -> None:
        if not len(poses):
            raise InputError("The set has no labelled subjects")
        self.spec = spec
        mirror = ranges.mirror and bool(spec.skeleton.symmetries)
        cut = 0.0 if spec.whole_pictures else ranges.cut
        self.ranges = dataclasses.replace(ranges, mirror=mirror, cut=cut)
        self.keypoints = tf.constant(_model_joints(poses, spec), tf.float32)
        self.boxes = tf.constant(poses.boxes, tf.float32)
        self.paths = tf.constant(poses.paths.tolist())
        _, picture, crowd = np.unique(poses.paths, return_inverse=True, return_counts=True)
        by_picture = np.argsort(picture, kind="stable")
        self.by_picture = tf.constant(by_picture)
        self.place_in_order = tf.constant(np.argsort(by_picture))
        self.first = tf.constant((np.cumsum(crowd) - crowd)[picture])
        self.crowd = tf.constant(crowd[picture])
        everyone = any(output.everyone for output in spec.outputs)
        self.most_people = min(int(crowd.max()), MOST_PEOPLE) if everyone else 1

    def place(self, rows: Tensor, seed: Tensor) -> tuple[Tensor, ...]:
        """Draws each row's crop, and moves its picture's people into it: [B, N, J, 2]."""
        size, skeleton = self.spec.crop_size, self.spec.skeleton
        boxes, joints = tf.gather(self.boxes, rows), tf.gather(self.keypoints, rows)
        jitter = draw_jitter(boxes, joints, size, self.ranges, seed)
        first, crowd, own = (
            tf.gather(table, rows)[:, None]
            for table in (self.first, self.crowd, self.place_in_order)
        )
        # In a small crowd people come round again, which changes no map.
        places = first + (own - first + tf.range(self.most_people, dtype=tf.int64)) % crowd
        people = tf.gather(self.keypoints, tf.gather(self.by_picture, places))
        swapped = tf.gather(people, skeleton.mirror_order(), axis=2)
        people = tf.where(jitter.mirrored[:, None, None, None], swapped, people)
        points = tf.reshape(people, (-1, self.most_people * len(skeleton.joints), 2))
        people = tf.reshape(to_crop(points, jitter.matrices), (-1, *people.shape[1:]))
        return tf.gather(self.paths, rows), jitter.matrices, jitter.colours, jitter.bottoms, people


def _model_joints(poses: PoseSet, spec: PoseSpec) -> np.ndarray:
    keypoints = select_joints(poses.keypoints, poses.skeleton.joints, spec.skeleton.joints)
    if np.isnan(keypoints).all():
        raise InputError(
            f"The labels ({', '.join(poses.skeleton.joints)}) share no joint with the model "
            f"({', '.join(spec.skeleton.joints)})"
        )
    return keypoints


def _targets(people: Tensor, spec: PoseSpec) -> dict[str, Tensor]:
    @tf.function(jit_compile=True, autograph=False)
    def render(people: Tensor, kinds: str, background: bool) -> Tensor:
        cells = rescale(people, spec.map_size / spec.crop_size)
        return heatmap_targets(cells, spec.skeleton, spec.map_size, spec.sigma, kinds, background)

    targets = {KEYPOINTS: people[:, 0]}
    rendered: dict[Any, Tensor] = {}
    for output in spec.outputs:
        shown = people.shape[1] if output.everyone else 1
        key = (shown, output.kinds, output.background)
        if key not in rendered:
            rendered[key] = render(people[:, :shown], output.kinds, output.background)
        targets[output.name] = rendered[key]
    return targets
