"""Takes each picture or video through the estimator, drawing as it goes."""

import errno
import sys
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from keras_partcrf.drawing.poses import draw_pose
from keras_partcrf.drawing.samples import save_picture
from keras_partcrf.errors import InputError
from keras_partcrf.estimator import PoseEstimator, Poses, PoseTracker
from keras_partcrf.io.images import read_image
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
        failures, interrupted = 0, False

        def records() -> Iterator[Record]:
            nonlocal failures, interrupted
            bar = tqdm(sources, unit=" files", disable=True if len(sources) == 1 else None)
            for number, source in zip(_image_ids(sources), bar, strict=True):
                try:
                    if source.is_video:
                        yield from self._video(source, number)
                    else:
                        yield from self._picture(source, number, (boxes or {}).get(source.path))
                except (InputError, OSError) as error:
                    if getattr(error, "errno", None) == errno.ENOSPC:
                        raise
                    failures += 1
                    tqdm.write(f"partcrf: {error}", sys.stderr)
                except KeyboardInterrupt:
                    interrupted = True
                    return

        count = write_results(records(), self.estimator.skeleton.joints, results)
        if interrupted:
            tqdm.write(f"The {count} poses found so far are in {results}", sys.stderr)
            raise KeyboardInterrupt
        return count, failures

    def _picture(self, source: Source, number: int, given: PictureBoxes | None) -> Iterator[Record]:
        picture = read_image(source.path)
        poses = self.estimator.predict(picture, given.boxes if given else None)
        rows = np.arange(len(poses)) if given else np.flatnonzero(poses.found)
        if not (given or len(rows)):
            tqdm.write(f"Nobody was found in {source.path}", sys.stderr)
        image_id = number if not given or given.image_id is None else given.image_id
        for row in rows.tolist():
            box = (given.category_ids[row], given.scores[row]) if given else ()
            yield _record(source, image_id, poses, row, *box)
        if self.overlays:
            save_picture(self._drawn(picture, poses, rows), source.overlay)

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
                    yield _record(source, number, poses, 0) | {"frame": index}
        video.require_whole()

    def _drawn(self, picture: np.ndarray, poses: Poses, rows: np.ndarray) -> np.ndarray:
        skeleton = self.estimator.skeleton
        for points, scores in zip(poses.keypoints[rows], poses.scores[rows], strict=True):
            picture = draw_pose(picture, points, skeleton, scores, self.threshold)
        return picture


def _image_ids(sources: Sequence[Source]) -> Sequence[Any]:
    """The numbers in the names if each has one of its own, as in COCO. Otherwise 1, 2, 3..."""
    numbers = [source.coco_id for source in sources]
    return numbers if len(set(numbers) - {None}) == len(sources) else range(1, len(sources) + 1)


def _record(
    source: Source,
    image_id: Any,
    poses: Poses,
    row: int,
    category_id: Any = 1,
    box_score: float = 1,
) -> Record:
    scores = poses.scores[row].astype(float)
    triples = np.column_stack([poses.keypoints[row].astype(float).round(2), scores.round(3)])
    return {
        "image_id": image_id,
        "file_name": source.path.as_posix(),
        "category_id": category_id,
        "keypoints": triples.ravel().tolist(),
        "score": round(box_score * scores.mean().item(), 3),
    }
