"""Crops of labelled subjects, with their heatmap targets."""

import dataclasses
import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf
import tensorflow.experimental.numpy as tnp

from keras_partcrf.data.augmentation import NO_AUGMENTATION, Augmentation
from keras_partcrf.data.checks import require_pictures
from keras_partcrf.data.pose_set import PoseSet
from keras_partcrf.data.readers.joint_names import select_joints
from keras_partcrf.errors import InputError
from keras_partcrf.geometry import Tensor, box_masks, picture_box
from keras_partcrf.io.decodable import decodable_paths
from keras_partcrf.io.images import image_size
from keras_partcrf.layers.targets import heatmap_targets, pixels_to_cells
from keras_partcrf.pipeline.cropping import to_crop
from keras_partcrf.pipeline.jitter import Dice, Subjects, draw_jitter
from keras_partcrf.pipeline.plans import Shard, carried_out, endless_plans
from keras_partcrf.pipeline.scenes import Scenes
from keras_partcrf.spec import KEYPOINTS, SILHOUETTE, PoseSpec

MOST_PEOPLE = 5
"""The maps of everyone show this many people: those with the most joints in the crop."""

_MOST_CANDIDATES = 32
_LEAST_TURNS = 5000  # A small set is repeated, so that its empty crops are many and varied.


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

    Example:
        >>> dataset = batches(labels, model, batch_size=8)
        >>> sorted(dataset.element_spec[1])
        ['crf', 'keypoints', 'stage1', 'stage2']
        >>> model.fit(dataset, epochs=10, shuffle=False)  # doctest: +SKIP
    """
    require_pictures(poses)
    return one_pass(poses, model, batch_size, augment, seed)


def one_pass(
    poses: PoseSet,
    model: keras.Model | PoseSpec,
    batch_size: int,
    augment: Augmentation | bool = False,
    seed: int = 0,
) -> tf.data.Dataset:
    """`batches`, of a set whose images are known to be whole."""
    rows = tf.data.Dataset.range(len(poses))
    if augment:
        rows = rows.shuffle(len(poses), seed)
    if not isinstance(augment, Augmentation):
        augment = Augmentation() if augment else NO_AUGMENTATION
    seeds = tf.data.Dataset.random(seed, rerandomize_each_iteration=True).batch(2)
    plans = tf.data.Dataset.zip(rows.batch(batch_size), seeds)
    dataset = _Crops(poses, model, augment).load(plans, batch_size)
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
    shard: Shard = (0, 1),
    scenes: Scenes | None = None,
    set_weights: Sequence[float] = (1.0,),
) -> tf.data.Dataset:
    """Endless full batches, as `endless_plans` orders them. Empty crops are cut from `scenes`."""
    turns = _balanced_rows(poses, set_weights)
    wanted = math.ceil(augment.empty * max(len(turns), _LEAST_TURNS))
    paths, boxes = scenes.empty_boxes(wanted) if scenes else (poses.paths[:0], poses.boxes[:0])
    if len(paths):
        turns = np.tile(turns, math.ceil(_LEAST_TURNS / len(turns)))
    turns = np.concatenate([turns, len(poses) + np.arange(len(paths))])
    plans = endless_plans(turns, batch_size, seed, first_step, shard)
    return _Crops(poses, model, augment, (paths, boxes)).load(plans, batch_size)


def _balanced_rows(poses: PoseSet, weights: Sequence[float]) -> np.ndarray:
    """Repeats the rows of small sets, so that a set's share follows the root of its size."""
    sources = poses.column("sources")
    sizes = np.maximum(np.bincount(sources), 1)
    if len(weights) not in (1, len(sizes)) or min(weights) <= 0:
        raise InputError(
            f"`set_weights` needs a number above 0 for each of the {len(sizes)} sets. "
            f"Received: {tuple(weights)}"
        )
    repeats = np.sqrt(sizes.max() / sizes) * np.divide(weights, min(weights))
    return np.arange(len(poses)).repeat(repeats.round().astype(int)[sources])


def sample_keypoints(poses: PoseSet, spec: PoseSpec, augment: Augmentation, count: int) -> Tensor:
    """The joints of `count` training crops, [count, J, 2], with no picture read."""
    rows = np.random.default_rng(0).integers(len(poses), size=count)
    return _Crops(poses, spec, augment).place(rows, tf.constant([0, 0], tf.int64))[1].people[:, 0]


class _Placed(NamedTuple):
    """The labels of B crops.

    Attributes:
        people: [B, N, J, 2] in the crop's pixels, the subject first.
        hidden: [B, J] the subject's joints that are known not to be seen.
        mask_sizes: [B, 2] for `box_masks`.
    """

    people: Tensor
    hidden: Tensor
    mask_sizes: Tensor


class _Crops:
    """A set's rows as tensors, with the way from each row to the others in its picture.

    `empty` has the paths and boxes of further rows, which show no subject.
    """

    def __init__(
        self,
        poses: PoseSet,
        model: keras.Model | PoseSpec,
        ranges: Augmentation,
        empty: tuple[np.ndarray, np.ndarray] | None = None,
    ) -> None:
        if not len(poses):
            raise InputError("The set has no labelled subjects")
        self.spec = spec = model if isinstance(model, PoseSpec) else PoseSpec.of(model)
        self.ranges = dataclasses.replace(
            ranges, mirror=ranges.mirror and bool(spec.skeleton.symmetries)
        )
        empty_paths, empty_boxes = empty or (poses.paths[:0], poses.boxes[:0])

        def with_empty(column: np.ndarray, value: Any) -> Tensor:
            more = np.full((len(empty_paths), *column.shape[1:]), value, column.dtype)
            return tf.constant(np.concatenate([column, more]))

        joints, boxes = _model_joints(poses, spec).astype("float32"), poses.boxes
        if spec.whole_pictures:
            boxes = np.concatenate(picture_box(_image_sizes(poses.paths)), axis=1)
        self.subjects = Subjects(
            tf.constant(np.concatenate([boxes, empty_boxes]), tf.float32),
            with_empty(joints, np.nan),
            with_empty(poses.column("boxed"), True),
        )
        self.hidden = with_empty(_hidden_joints(poses, joints), True)
        self.paths = np.concatenate([poses.paths, empty_paths])
        _, picture, crowd = np.unique(self.paths, return_inverse=True, return_counts=True)
        by_picture = np.argsort(picture, kind="stable")
        self.by_picture = tf.constant(by_picture)
        self.place_in_order = tf.constant(np.argsort(by_picture))
        self.first = tf.constant((np.cumsum(crowd) - crowd)[picture])
        self.crowd = tf.constant(crowd[picture])
        everyone = any(output.everyone for output in spec.outputs)
        self.most_people = min(int(crowd.max()), _MOST_CANDIDATES) if everyone else 1

    def load(self, plans: tf.data.Dataset, batch_size: int) -> tf.data.Dataset:
        """Turns batches of (rows, seed) into batches of crops and targets."""
        paths = tf.constant(decodable_paths(self.paths.tolist()))

        # With no finder, a subject is first seen in a crop of its whole image.
        closes_in = self.ranges.stray and not self.spec.view_size
        widest = tf.constant(_image_sizes(self.paths).max(axis=1)) if closes_in else None

        def place(rows: Tensor, seed: Tensor) -> tuple[tuple[Tensor, ...], _Placed]:
            where, placed = self.place(
                rows, seed, 0.0 if widest is None else tf.gather(widest, rows)[:, None]
            )
            return (tf.gather(paths, rows), *where), placed

        return carried_out(plans, place, self._finish, batch_size, self.spec.crop_size)

    def place(
        self, rows: Tensor, seed: Tensor, widest: Tensor = 0.0
    ) -> tuple[tuple[Tensor, ...], _Placed]:
        """Draws each row's crop, and moves its picture's people into it."""
        dice, order = Dice(tf.size(rows), seed), self.spec.skeleton.mirror_order()
        subjects = Subjects(*(tf.gather(column, rows) for column in self.subjects))
        jitter = draw_jitter(subjects, self.spec, self.ranges, dice, widest)
        first, crowd, own = (
            tf.gather(table, rows)[:, None]
            for table in (self.first, self.crowd, self.place_in_order)
        )
        # In a small crowd the subject fills the spare places, which changes no map.
        turns = tf.range(self.most_people, dtype=tf.int64)
        places = tf.where(turns < crowd, first + (own - first + turns) % crowd, own)
        people = tf.gather(self.subjects.joints, tf.gather(self.by_picture, places))
        swapped = tf.gather(people, order, axis=2)
        people = tf.where(jitter.mirrored[:, None, None, None], swapped, people)
        points = tf.reshape(people, (-1, self.most_people * len(order), 2))
        people = tf.reshape(to_crop(points, jitter.matrices), (-1, *people.shape[1:]))
        if self.most_people > MOST_PEOPLE:
            people = _most_in_view(people, turns < crowd, self.spec.crop_size)

        hidden = tf.gather(self.hidden, rows)
        hidden = tf.where(jitter.mirrored[:, None], tf.gather(hidden, order, axis=1), hidden)
        hidden &= (dice.chance(self.ranges.hidden) | tf.reduce_all(hidden, axis=1))[:, None]
        where = jitter.matrices, jitter.colours, jitter.bottoms
        return where, _Placed(people, hidden, jitter.mask_sizes)

    def _finish(self, crops: Tensor, placed: _Placed) -> tuple[Tensor, dict[str, Tensor]]:
        if self.spec.box_mask:
            crops *= tf.cast(box_masks(placed.mask_sizes, self.spec.crop_size, tnp), tf.uint8)
        render = tf.function(_targets, jit_compile=True, autograph=False)
        return crops, render(placed.people, placed.hidden, self.spec)


def _image_sizes(paths: np.ndarray) -> np.ndarray:
    return np.array(list(map(functools.cache(image_size), paths)), "float32")


def _most_in_view(people: Tensor, real: Tensor, size: int) -> Tensor:
    """The first of [B, N, J, 2] people, and after it the others that matter most."""
    others = people[:, 1:]
    in_view = tf.cast(tf.reduce_all(tf.abs(others - size / 2) < size / 2, axis=-1), tf.float32)
    counts = tf.where(real[:, 1:], tf.reduce_sum(in_view, axis=-1), -1.0)
    chosen = tf.math.top_k(counts, MOST_PEOPLE - 1)[1]
    return tf.concat([people[:, :1], tf.gather(others, chosen, batch_dims=1)], axis=1)


def _model_joints(poses: PoseSet, spec: PoseSpec) -> np.ndarray:
    keypoints = select_joints(poses.keypoints, poses.skeleton.joints, spec.skeleton.joints)
    if np.isnan(keypoints).all():
        raise InputError(
            f"The labels ({', '.join(poses.skeleton.joints)}) share no joint with the model "
            f"({', '.join(spec.skeleton.joints)})"
        )
    return keypoints


def _hidden_joints(poses: PoseSet, joints: np.ndarray) -> np.ndarray:
    """[N, J] the joints that a row lacks, although its exhaustive set labels such joints."""
    labelled = np.isfinite(joints[..., 0])
    sources = poses.column("sources")
    known = np.array([labelled[sources == x].any(axis=0) for x in range(sources.max() + 1)])
    exhaustive = poses.column("exhaustive")[:, None]
    return known[sources] & ~labelled & exhaustive & labelled.any(axis=1, keepdims=True)


def _targets(people: Tensor, hidden: Tensor, spec: PoseSpec) -> dict[str, Tensor]:
    cells = pixels_to_cells(people, spec.crop_size, spec.map_size)
    rendered: dict[Any, Tensor] = {}
    targets = {KEYPOINTS: people[:, 0]}
    for output in spec.outputs:
        shown = people.shape[1] if output.everyone else 1
        merged = output.kinds == SILHOUETTE
        key = shown, "JR" if merged else output.kinds, output.background
        if key not in rendered:
            rendered[key] = heatmap_targets(
                cells[:, :shown], spec.skeleton, spec.map_size, spec.joint_sigmas, *key[1:], tnp
            )
        maps = rendered[key]
        if merged:
            maps = tf.reduce_max(maps, axis=-1, keepdims=True)
        elif "J" in output.kinds and not output.everyone:
            unseen = tf.pad(hidden, ((0, 0), (0, maps.shape[-1] - hidden.shape[1])))
            maps = tf.where(unseen[:, None, None], 0.0, maps)
        targets[output.name] = maps
    return targets
