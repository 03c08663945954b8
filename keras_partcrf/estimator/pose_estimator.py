from __future__ import annotations

import itertools
import os
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from tqdm import tqdm

from keras_partcrf import models
from keras_partcrf.estimator.inputs import count_pictures, pictures_and_boxes
from keras_partcrf.estimator.network import PoseNetwork, traced
from keras_partcrf.estimator.search import main_box
from keras_partcrf.geometry import Tensor
from keras_partcrf.model_paths import DEFAULT_MODEL
from keras_partcrf.poses import Poses

PICTURE = tf.TensorSpec((None, None, 3), tf.uint8)
BOXES = tf.TensorSpec((None, 4), tf.float32)
_VIEWS_AT_ONCE = 16


class PoseEstimator:
    """Finds poses in pictures. One estimator can serve many threads.

    Args:
        model: A pose model.
        mirror: Whether to average with the mirrored crop, at twice the cost.
        scales: Magnifications of the crop to average over, each at the cost of one pass.

    Example:
        >>> poses = PoseEstimator.load().predict(["a.jpg"])  # doctest: +SKIP
    """

    def __init__(
        self, model: keras.Model, mirror: bool = False, scales: Sequence[float] = (1.0,)
    ) -> None:
        self.network = network = PoseNetwork(model, mirror, scales)
        self.model = model
        self.skeleton = network.spec.skeleton

        def stages(*subjects: Tensor) -> dict[str, tuple[Tensor, Tensor]]:
            return {name: (x.poses, x.found) for name, x in network.answers(*subjects).items()}

        def answer(*subjects: Tensor) -> dict[str, tuple[Tensor, Tensor]]:
            return {network.stages[-1]: stages(*subjects)[network.stages[-1]]}

        self._main_box = traced(lambda picture: main_box(network, picture)[None], PICTURE)
        self._crops = traced(network.crops, PICTURE, BOXES)
        self._stages = network.traced_on_subjects(stages)
        self._answer = network.traced_on_subjects(answer)

    @classmethod
    def load(
        cls,
        model: str | os.PathLike[str] = DEFAULT_MODEL,
        mirror: bool = False,
        scales: Sequence[float] = (1.0,),
    ) -> PoseEstimator:
        """The estimator of "base", "fast", a `.keras` file or a training run's folder."""
        return cls(models.load(model, compile=False), mirror, scales)

    def predict(self, images: Any, boxes: Any = None, progress: bool = False) -> Poses:
        """The poses in one picture or in many.

        Args:
            images: A path or an RGB array, or any iterable of them. They are read one at a time.
            boxes: For each image a box (x, y, width, height) that hugs a person, or a list of
                boxes, or None to find its main person.
            progress: Whether to show a bar on standard error.
        """
        stage = self.network.stages[-1]
        return self._run(self._answer, [stage], images, boxes, progress)[stage]

    def predict_stages(
        self, images: Any, boxes: Any = None, progress: bool = False
    ) -> dict[str, Poses]:
        """As `predict`, but the poses after each stage and after the CRF, in that order."""
        return self._run(self._stages, self.network.stages, images, boxes, progress)

    def main_crop(self, image: Any) -> np.ndarray:
        """What the model is shown of a picture's main person: [size, size, 3], from 0 to 255."""
        _, crops, *_ = next(self._subjects(pictures_and_boxes([image], None)))
        return crops[0, np.abs(self.network.scales - 1).argmin()].numpy()

    def _run(
        self, decode: Callable[..., Any], stages: list[str], images: Any, boxes: Any, progress: bool
    ) -> dict[str, Poses]:
        inputs: Any = pictures_and_boxes(images, boxes)
        if progress:
            inputs = tqdm(inputs, total=count_pictures(images), unit=" pictures", disable=None)
        subjects = self._subjects(inputs)
        joints = self.skeleton.joints
        nobody = np.zeros((0, len(joints), 3), np.float32), np.zeros(0, bool)
        results, owners = {stage: [nobody] for stage in stages}, []
        while batch := list(itertools.islice(subjects, -(-_VIEWS_AT_ONCE // self.network.views))):
            indices, crops, *places = zip(*batch, strict=True)
            owners.extend(indices)
            for stage, pair in decode(tf.concat(crops, 0), *map(np.concatenate, places)).items():
                results[stage].append((pair[0].numpy(), pair[1].numpy()))
        answers = {}
        for stage, pairs in results.items():
            poses, found = map(np.concatenate, zip(*pairs, strict=True))
            index = np.array(owners, int)
            answers[stage] = Poses(
                poses[..., :2],
                poses[..., 2],
                self.skeleton,
                index,
                found,
                np.concatenate([poses[..., :2].min(1), np.ptp(poses[..., :2], axis=1)], 1),
                poses[..., 2].mean(1),
            )
        return answers

    def _subjects(self, inputs: Any) -> Iterator[tuple[int, Tensor, np.ndarray, np.ndarray]]:
        """Each subject's picture's index, its crops, its [1, 4] box and the [1, 2] picture size."""
        for index, (pixels, boxes) in enumerate(inputs):
            pixels = tf.convert_to_tensor(pixels)
            size = np.array([pixels.shape[1::-1]], np.float32)
            for box in (self._main_box(pixels).numpy() if boxes is None else boxes)[:, None]:
                yield index, self._crops(pixels, box), box, size
