from __future__ import annotations

import itertools
import math
import os
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from keras_partcrf.errors import InputError
from keras_partcrf.estimator.inputs import check_limits, count_pictures, pictures_and_boxes
from keras_partcrf.estimator.network import PoseNetwork, Subjects
from keras_partcrf.estimator.runtime import Runtime, keras_runtime, open_runtime
from keras_partcrf.estimator.tracking import Tracker
from keras_partcrf.estimator.warping import warp
from keras_partcrf.model_paths import DEFAULT_MODEL
from keras_partcrf.poses import MOST_SUBJECTS, THRESHOLD, Poses

_VIEWS_AT_ONCE = 16


class PoseEstimator:
    """Finds poses in images and video. One estimator can serve many threads.

    Args:
        model: A Keras pose model. `load` opens a file or a shipped model.
        mirror: Whether to average with the mirrored crop (flip test), at twice the cost.
        scales: Magnifications of the crop to average over, each at the cost of one pass.

    Example:
        >>> careful = PoseEstimator(model, mirror=True, scales=[0.9, 1.0, 1.1])
        >>> poses = PoseEstimator.load().detect("photo.jpg")
    """

    def __init__(self, model: Any, mirror: bool = False, scales: Sequence[float] = (1.0,)) -> None:
        self.runtime: Runtime = keras_runtime(model) if hasattr(model, "layers") else model
        self.network = PoseNetwork(self.runtime, warp, np, mirror, scales)
        self.skeleton = self.runtime.spec.skeleton

    @classmethod
    def load(
        cls,
        model: str | os.PathLike[str] = DEFAULT_MODEL,
        mirror: bool = False,
        scales: Sequence[float] = (1.0,),
        runtime: str = "auto",
    ) -> PoseEstimator:
        """Opens a shipped model or one of your own.

        Args:
            model: "base", "fast", a `.keras` file or a training run's folder.
            mirror: Whether to average with the mirrored crop (flip test).
            scales: Magnifications of the crop to average over.
            runtime: "litert", "keras" or "auto", which takes LiteRT on a CPU if the model has a
                LiteRT file.

        Example:
            >>> estimator = PoseEstimator.load("fast", mirror=True)
        """
        return cls(open_runtime(model, runtime), mirror, scales)

    @property
    def model(self) -> Any:
        """The Keras model. On LiteRT, asking for it loads Keras."""
        return self.runtime.model

    def detect(
        self,
        images: Any,
        max_instances: int | None = None,
        threshold: float = THRESHOLD,
        progress: bool = False,
    ) -> Poses:
        """A row for each subject, each image's best first. An image of nobody has none.

        Args:
            images: A path or an RGB array, or any iterable of them. They are read one at a time.
            max_instances: The most subjects in an image.
            threshold: The least instance score at which a subject counts.
            progress: Whether to show a bar on standard error.

        Example:
            >>> poses = estimator.detect("photo.jpg", max_instances=3)
            >>> poses.keypoints.shape[1:], poses.boxes.shape[1:]
            ((21, 2), (4,))
        """
        check_limits(max_instances, threshold)
        found = [
            (index, self.network.detect(pixels, threshold, max_instances or MOST_SUBJECTS))
            for index, (pixels, _) in enumerate(_inputs(images, None, progress))
        ]
        return self._poses([(np.full(len(x.boxes), i), x) for i, x in found], threshold)

    def predict(
        self, images: Any, boxes: Any = None, progress: bool = False, threshold: float = THRESHOLD
    ) -> Poses:
        """A row for each box, or for the main subject of each image that has no boxes.

        Args:
            images: A path or an RGB array, or any iterable of them. They are read one at a time.
            boxes: For each image a box (x, y, width, height) that hugs a subject, or a list of
                boxes, or None to find its main subject.
            progress: Whether to show a bar on standard error.
            threshold: The least instance score at which a row is `found`.

        Example:
            >>> estimator.predict("photo.jpg", boxes=(20, 15, 340, 495)).keypoints.shape
            (1, 21, 2)
        """
        check_limits(None, threshold)
        parts = []

        def boxed() -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
            for index, (pixels, own) in enumerate(_inputs(images, boxes, progress)):
                if own is None:
                    parts.append((np.array([index]), self.network.main_subject(pixels, threshold)))
                else:
                    yield index, pixels, own

        for indices, crops, *places in self._batches(boxed()):
            parts.append((indices, self._subjects(self.network.keypoints(crops), *places)))
        return self._poses(parts, threshold)

    def predict_stages(
        self, images: Any, boxes: Any = None, progress: bool = False
    ) -> dict[str, Poses]:
        """As `predict`, but the poses after each stage and after the CRF, in that order.

        Args:
            images: A path or an RGB array, or any iterable of them.
            boxes: For each image a box, a list of boxes, or None to find its main subject.
            progress: Whether to show a bar on standard error.

        Example:
            >>> list(PoseEstimator(model).predict_stages("photo.jpg", (20, 15, 340, 495)))
            ['stage1', 'stage2', 'crf']
        """
        stages = self.runtime.spec.stages
        boxed = (
            (index, pixels, self._main_box(pixels) if own is None else own)
            for index, (pixels, own) in enumerate(_inputs(images, boxes, progress))
        )
        parts: dict[str, list[tuple[np.ndarray, Subjects]]] = {stage: [] for stage in stages}
        for indices, crops, *places in self._batches(boxed):
            for stage, maps in zip(stages, self.network.heatmaps(crops, stages), strict=True):
                parts[stage].append((indices, self._subjects(self.runtime.decode(maps), *places)))
        return {stage: self._poses(parts[stage], THRESHOLD) for stage in stages}

    def track(
        self,
        video: str | os.PathLike[str] | Iterable[Any],
        fps: float | None = None,
        max_instances: int | None = None,
        threshold: float = THRESHOLD,
        smooth: bool = False,
    ) -> Iterator[Poses]:
        """The subjects of each frame, with their `track_ids`. An empty frame gives no rows.

        Args:
            video: A video file, or RGB frames.
            fps: Frames a second, for frames. A file has each frame's own time.
            max_instances: How many subjects there are: the whole video gets no more identities.
            threshold: The least instance score at which a subject counts.
            smooth: Whether to damp jitter, which also damps quick, small movements.

        Example:
            >>> for poses in estimator.track("clip.mp4"):
            ...     by_identity = dict(zip(poses.track_ids, poses.keypoints))
            ...     print(poses.frame, poses.time)
            0 0.0
            1 0.1
        """
        tracker = Tracker(self, max_instances, threshold, smooth)
        if isinstance(video, str | os.PathLike):
            from keras_partcrf.io.video import Video

            return (tracker(x.pixels, x.time, x.number) for x in Video(video))
        if fps is None or not 0 < fps < math.inf:
            raise InputError(f"Frames need `fps`, a number above 0. Received: {fps}")
        return (tracker(frame, number / fps, number) for number, frame in enumerate(video))

    def main_crop(self, image: Any) -> np.ndarray:
        """What the model is shown of an image's main subject: [size, size, 3], from 0 to 255.

        Args:
            image: A path or an RGB array.

        Example:
            >>> crop = estimator.main_crop("photo.jpg")
            >>> PIL.Image.fromarray(crop.astype("uint8")).save("crop.png")
        """
        pixels, _ = next(pictures_and_boxes([image], None))
        return self.network.crops(pixels, self._main_box(pixels), [1.0])[0, 0]

    def _main_box(self, pixels: np.ndarray) -> np.ndarray:
        return self.network.main_subject(pixels, THRESHOLD).boxes

    def _batches(self, boxed: Iterable[tuple[int, np.ndarray, np.ndarray]]) -> Iterator[list[Any]]:
        """Image indices, crops, boxes and image sizes, a row for each box."""
        network = self.network
        rows = (
            ([index], network.crops(pixels, box), box, network.image_size(pixels)[None])
            for index, pixels, boxes in boxed
            for box in boxes[:, None]
        )
        while batch := list(itertools.islice(rows, -(-_VIEWS_AT_ONCE // network.views))):
            yield [np.concatenate(column) for column in zip(*batch, strict=True)]

    def _subjects(self, keypoints: np.ndarray, boxes: np.ndarray, sizes: np.ndarray) -> Subjects:
        poses = self.network.placed(keypoints, boxes, sizes)
        return Subjects(poses, boxes, self.network.confidence(poses))

    def _poses(self, parts: list[tuple[np.ndarray, Subjects]], threshold: float) -> Poses:
        shapes = (0, len(self.skeleton.joints), 3), (0, 4), (0,)
        nobody = np.zeros(0, int), *(np.zeros(shape, np.float32) for shape in shapes)
        rows = [nobody, *((indices, *subjects) for indices, subjects in parts)]
        indices, poses, boxes, scores = map(np.concatenate, zip(*rows, strict=True))
        points, found = (poses[..., :2], poses[..., 2]), scores >= threshold
        everyone = Poses(*points, self.skeleton, indices, found, boxes, scores)
        return everyone[np.argsort(indices, kind="stable")]


def _inputs(images: Any, boxes: Any, progress: bool) -> Iterable[tuple[np.ndarray, Any]]:
    inputs = pictures_and_boxes(images, boxes)
    if not progress:
        return inputs
    from tqdm import tqdm

    return tqdm(inputs, total=count_pictures(images), unit=" images", disable=None)
