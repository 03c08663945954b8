"""Finds the main person in a picture with the pose model alone, as TensorFlow graph code."""

import tensorflow as tf

from keras_partcrf.estimator.network import PoseNetwork, confidence, picture_size
from keras_partcrf.geometry import CROP_MARGIN, Tensor, picture_box
from keras_partcrf.pipeline.cropping import crop_side

_SURE = 0.65
_TILE_SIDES = (1.0, 0.5)  # As shares of the picture's shorter side.
_TILE_OVERLAP = 0.4
_MOST_TILES_ACROSS = 8
_CANDIDATES = 3
_ZOOM_STEPS = 2
_LEAST_SEEN = 0.15  # A joint's score, as a share of the best joint's.
_BOX_PER_EXTENT = 1.1  # Hair, hands and feet reach past the joints.


def main_box(network: PoseNetwork, picture: Tensor) -> Tensor:
    """The [4] box of the picture's subject, or of its likeliest guess."""
    size = picture_size(picture)
    whole = tf.concat(picture_box(size), axis=0)[None]
    if network.spec.whole_pictures:
        return whole[0]
    # A single view is enough to find somebody.
    network = network.single_view()
    first = _zoom_in(network, picture, whole, network.in_boxes(picture, whole))

    def search_tiles() -> Tensor:
        tiles = tf.concat([_tiles(size, share) for share in _TILE_SIDES], axis=0)
        poses = network.in_boxes(picture, tiles)
        best = tf.math.top_k(confidence(poses), _CANDIDATES)[1]
        others = _zoom_in(network, picture, tf.gather(tiles, best), tf.gather(poses, best))
        boxes, sureness = (tf.concat(pair, axis=0) for pair in zip(first, others, strict=True))
        return boxes[tf.argmax(sureness * tf.sqrt(crop_side(boxes)))]

    return tf.cond(first[1][0] >= _SURE, lambda: first[0][0], search_tiles)


def _zoom_in(network: PoseNetwork, picture: Tensor, boxes: Tensor, poses: Tensor) -> Tensor:
    """Moves each box onto the pose that was seen in it. Gives the boxes and their confidence."""

    def step(boxes: Tensor, poses: Tensor) -> tuple[Tensor, Tensor]:
        boxes = box_around(poses, boxes)
        return boxes, network.in_boxes(picture, boxes)

    shapes = tf.TensorShape([None, 4]), tf.TensorShape([None, *poses.shape[1:]])
    boxes, poses = tf.while_loop(
        lambda *_: True, step, (boxes, poses), shapes, maximum_iterations=_ZOOM_STEPS
    )
    return box_around(poses, boxes), confidence(poses)


def box_around(poses: Tensor, boxes: Tensor) -> Tensor:
    """Square boxes around the joints that were seen in `boxes`, and at least half their size."""
    points, scores = poses[..., :2], poses[..., 2:]
    seen = scores >= _LEAST_SEEN * tf.reduce_max(scores, axis=1, keepdims=True)
    low = tf.reduce_min(tf.where(seen, points, float("inf")), axis=1)
    high = tf.reduce_max(tf.where(seen, points, -float("inf")), axis=1)
    before = crop_side(boxes)[:, None] / CROP_MARGIN
    extent = tf.reduce_max(high - low, axis=-1, keepdims=True)
    side = tf.maximum(_BOX_PER_EXTENT * extent, before / 2)
    return tf.concat([(low + high - side) / 2, side, side], axis=-1)


def _tiles(size: Tensor, share: float) -> Tensor:
    """Boxes whose crops, `share` of the picture's shorter side across, cover all of it."""
    side = share * tf.reduce_min(size)
    counts = tf.math.ceil((size - side) / (side * (1 - _TILE_OVERLAP))) + 1
    counts = tf.cast(tf.minimum(counts, _MOST_TILES_ACROSS), tf.int32)
    x, y = tf.meshgrid(*(tf.linspace(0.0, size[axis] - side, counts[axis]) for axis in (0, 1)))
    corner, extent = picture_box(side)
    corners = tf.reshape(tf.stack([x, y], axis=-1), (-1, 2)) + corner
    return tf.pad(corners, ((0, 0), (0, 2)), constant_values=extent)
