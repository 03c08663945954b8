"""Takes each picture or video through the estimator, drawing as it goes."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from keras_partcrf.data.pictures import read_picture
from keras_partcrf.drawing.poses import draw_pose
from keras_partcrf.drawing.samples import save_picture
from keras_partcrf.errors import InputError
from keras_partcrf.estimator import PoseEstimator, Poses, PoseTracker
from keras_partcrf.prediction.boxes import PictureBoxes
from keras_partcrf.prediction.results import Record, write_results
from keras_partcrf.prediction.sources import Source
from keras_partcrf.prediction.video import Video, video_writer


@dataclass(frozen=True)
class Job:
    estimator: PoseEstimator
    threshold: float
    overlays: bool
    smooth: bool

    def run(
        self, sources: Sequence[Source], boxes: dict[Path, PictureBoxes] | None, results: Path
    ) -> tuple[int, int]:
        """Returns the numbers of poses and of bad files. A bad file is reported and passed over."""
        failures = []

        def records() -> Iterator[Record]:
            bar = tqdm(sources, unit=" files", disable=True if len(sources) == 1 else None)
            for number, source in enumerate(bar, 1):
                try:
                    if source.is_video:
                        yield from self._video(source, number)
                    else:
                        yield from self._picture(source, number, (boxes or {}).get(source.path))
                except InputError as error:
                    failures.append(source)
                    tqdm.write(f"partcrf: {error}", sys.stderr)

        return write_results(records(), self.estimator.skeleton.joints, results), len(failures)

    def _picture(self, source: Source, number: int, given: PictureBoxes | None) -> Iterator[Record]:
        picture = read_picture(source.path)
        poses = self.estimator.predict(picture, given.boxes if given else None)
        rows = np.arange(len(poses)) if given else np.flatnonzero(poses.found)
        if self.overlays:
            save_picture(self._drawn(picture, poses, rows), source.overlay)
        if not (given or len(rows)):
            tqdm.write(f"Nobody was found in {source.path}", sys.stderr)
        image_id = number if not given or given.image_id is None else given.image_id
        for row in rows:
            yield _record(source, image_id, given.category_ids[row] if given else 1, poses, row)

    def _video(self, source: Source, number: int) -> Iterator[Record]:
        video = Video(source.path)
        track = PoseTracker(self.estimator, video.fps, self.smooth)
        frames = tqdm(video, source.path.name, video.stated_frames, unit=" frames", disable=None)
        with video_writer(source.overlay, video) if self.overlays else nullcontext() as write:
            for index, frame in enumerate(frames):
                poses = track(frame)
                if write:
                    write(self._drawn(frame, poses, np.flatnonzero(poses.found)))
                if poses.found[0]:
                    yield _record(source, number, 1, poses, 0) | {"frame": index}

    def _drawn(self, picture: np.ndarray, poses: Poses, rows: np.ndarray) -> np.ndarray:
        skeleton = self.estimator.skeleton
        for points, scores in zip(poses.keypoints[rows], poses.scores[rows], strict=True):
            picture = draw_pose(picture, points, skeleton, scores, self.threshold)
        return picture


def _record(source: Source, image_id: Any, category_id: Any, poses: Poses, row: int) -> Record:
    scores = poses.scores[row].astype(float)
    triples = np.column_stack([poses.keypoints[row].astype(float).round(2), scores.round(3)])
    return {
        "image_id": image_id,
        "file_name": source.path.as_posix(),
        "category_id": category_id,
        "keypoints": triples.ravel().tolist(),
        "score": round(scores.mean().item(), 3),
    }
