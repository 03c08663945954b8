"""What a served model can be asked. Each signature is the estimator's own code, as a graph."""

import functools
from collections.abc import Callable
from typing import Any

import tensorflow as tf
import tensorflow.experimental.numpy as tnp

from keras_partcrf.estimator import PoseEstimator
from keras_partcrf.estimator.network import PoseNetwork, Subjects
from keras_partcrf.geometry import Tensor
from keras_partcrf.io.boxes import BOX_RULE, usable_boxes
from keras_partcrf.models.runtime import KerasRuntime
from keras_partcrf.pipeline.cropping import upright_crop
from keras_partcrf.pipeline.decoding import decode_within_limit

IMAGE_BYTES = tf.TensorSpec([None], tf.string, "image_bytes")
IMAGES = tf.TensorSpec([None, None, None, 3], tf.uint8, "images")
BOXES = tf.TensorSpec([None, 4], tf.float32, "boxes")

Outputs = dict[str, Tensor]


def signatures(estimator: PoseEstimator, threshold: float, most: int) -> dict[str, Any]:
    """Traced functions by name. Every input and output has a row for each image."""
    views = estimator.network.mirror, estimator.network.scales
    network = PoseNetwork(KerasRuntime(estimator.model), _warp, tnp, *views)
    spec, joints = network.spec, len(network.spec.skeleton.joints)

    def answer(subjects: Subjects) -> Outputs:
        poses, _, scores = subjects
        return {"keypoints": poses[..., :2], "scores": poses[..., 2], "found": scores >= threshold}

    def for_each(function: Callable[[Any], Any], rows: Any, *shapes: tuple[int, ...]) -> Any:
        # Two at a time: a batch of large images is never all in memory at once.
        outputs = tuple(map(tf.TensorSpec, shapes))
        return tf.map_fn(
            lambda row: tuple(function(row)),
            rows,
            fn_output_signature=outputs,
            parallel_iterations=2,
        )

    def main_subject(image_bytes: Tensor) -> Outputs:
        def find(contents: Tensor) -> Any:
            return (x[0] for x in network.main_subject(decode_within_limit(contents), threshold))

        return answer(Subjects(*for_each(find, image_bytes, (joints, 3), (4,), ())))

    def detect(image_bytes: Tensor) -> Outputs:
        def find(contents: Tensor) -> Any:
            subjects = network.detect(decode_within_limit(contents), threshold, most)
            count = tf.size(subjects.scores)
            padding = [[0, most - count], [0, 0], [0, 0]]
            padded = (tf.pad(x, padding[: x.shape.rank]) for x in subjects)
            return *padded, tf.cast(count, tf.float32)

        shapes = (most, joints, 3), (most, 4), (most,), ()
        poses, boxes, scores, counts = for_each(find, image_bytes, *shapes)
        return {
            "keypoints": poses[..., :2],
            "scores": poses[..., 2],
            "boxes": boxes,
            "instance_scores": scores,
            "count": tf.cast(counts, tf.int32),
        }

    def boxed(images: Tensor, boxes: Tensor, decode: Callable[[Tensor], Tensor]) -> Outputs:
        def cut(row: tuple[Tensor, Tensor]) -> Any:
            image = decode(row[0])
            return network.crops(image, row[1][None])[0], network.image_size(image)

        shape = len(network.scales), spec.crop_size, spec.crop_size, 3
        crops, sizes = for_each(cut, (images, _checked(boxes, images)), shape, (2,))
        (heatmaps,) = network.heatmaps(crops, spec.stages[-1:])
        poses = network.placed(network.runtime.decode(heatmaps), boxes, sizes)
        return answer(Subjects(poses, boxes, network.confidence(poses))) | {"heatmaps": heatmaps}

    def without_heatmaps(outputs: Outputs) -> Outputs:
        return {name: x for name, x in outputs.items() if name != "heatmaps"}

    def in_boxes(image_bytes: Tensor, boxes: Tensor) -> Outputs:
        return without_heatmaps(boxed(image_bytes, boxes, decode_within_limit))

    def in_pixels(images: Tensor, boxes: Tensor) -> Outputs:
        return without_heatmaps(with_heatmaps(images, boxes))

    def with_heatmaps(images: Tensor, boxes: Tensor) -> Outputs:
        return boxed(images, boxes, tf.identity)

    functions = {
        "serving_default": (main_subject, IMAGE_BYTES),
        "detect": (detect, IMAGE_BYTES),
        "boxes": (in_boxes, IMAGE_BYTES, BOXES),
        "pixels": (in_pixels, IMAGES, BOXES),
        "heatmaps": (with_heatmaps, IMAGES, BOXES),
    }
    return {
        name: tf.function(function, autograph=False).get_concrete_function(*inputs)
        for name, (function, *inputs) in functions.items()
    }


def _warp(image: Tensor, windows: Tensor, size: int) -> Tensor:
    return _traced_warp(size)(image, windows)


@functools.cache
def _traced_warp(size: int) -> Any:
    """Traced once for all the signatures, which keeps the file small and quick to load."""
    return tf.function(
        lambda image, windows: tf.map_fn(lambda x: upright_crop(image, x, size), windows),
        input_signature=[tf.TensorSpec((None, None, 3), tf.uint8), tf.TensorSpec((None, 4))],
        autograph=False,
    )


def _checked(boxes: Tensor, pictures: Tensor) -> Tensor:
    checks = [
        tf.Assert(
            tf.equal(tf.shape(boxes)[0], tf.shape(pictures)[0]),
            ["`boxes` needs one box for each picture"],
        ),
        tf.Assert(tf.reduce_all(usable_boxes(boxes)), [f"Each box must be {BOX_RULE}", boxes]),
    ]
    with tf.control_dependencies(checks):
        return tf.identity(boxes)
