"""What a served model can be asked. Each signature is the estimator's own graph code."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from keras_partcrf.estimator.network import PoseNetwork, picture_size
from keras_partcrf.estimator.search import main_box
from keras_partcrf.geometry import Tensor
from keras_partcrf.io.boxes import BOX_RULE, usable_boxes
from keras_partcrf.pipeline.decoding import decode_within_limit

IMAGE_BYTES = tf.TensorSpec([None], tf.string, "image_bytes")
IMAGES = tf.TensorSpec([None, None, None, 3], tf.uint8, "images")
BOXES = tf.TensorSpec([None, 4], tf.float32, "boxes")

Outputs = dict[str, Tensor]


def signatures(network: PoseNetwork) -> dict[str, Any]:
    """Traced functions by name. Every input and output has a row for each picture."""

    # Traced once for all the signatures, which keeps the file small and quick to load.
    @network.traced_on_subjects
    def answer(*subjects: Tensor) -> Outputs:
        poses, found, heatmaps = network.answers(*subjects)[network.stages[-1]]
        points, scores = poses[..., :2], poses[..., 2]
        return {"keypoints": points, "scores": scores, "found": found, "heatmaps": heatmaps}

    def subject(picture: Tensor, box: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        return network.crops(picture, box[None])[0], box, picture_size(picture)

    def for_each(function: Callable[[Any], Any], rows: Any, heatmaps: bool = False) -> Outputs:
        # Two at a time: a batch of large pictures is never all in memory at once.
        subjects = tf.map_fn(
            function, rows, fn_output_signature=network.subject_specs, parallel_iterations=2
        )
        return {k: x for k, x in answer(*subjects).items() if heatmaps or k != "heatmaps"}

    def main_person(image_bytes: Tensor) -> Outputs:
        def found(contents: Tensor) -> Any:
            picture = decode_within_limit(contents)
            return subject(picture, main_box(network, picture))

        return for_each(found, image_bytes)

    def in_boxes(image_bytes: Tensor, boxes: Tensor) -> Outputs:
        rows = image_bytes, _checked(boxes, image_bytes)
        return for_each(lambda row: subject(decode_within_limit(row[0]), row[1]), rows)

    def in_pixels(images: Tensor, boxes: Tensor, heatmaps: bool = False) -> Outputs:
        return for_each(lambda row: subject(*row), (images, _checked(boxes, images)), heatmaps)

    def with_heatmaps(images: Tensor, boxes: Tensor) -> Outputs:
        return in_pixels(images, boxes, heatmaps=True)

    functions = {
        "serving_default": (main_person, IMAGE_BYTES),
        "boxes": (in_boxes, IMAGE_BYTES, BOXES),
        "pixels": (in_pixels, IMAGES, BOXES),
        "heatmaps": (with_heatmaps, IMAGES, BOXES),
    }
    return {
        name: tf.function(function, autograph=False).get_concrete_function(*inputs)
        for name, (function, *inputs) in functions.items()
    }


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
