"""Takes each image or video of `partcrf predict` through the estimator, drawing as it goes."""

from __future__ import annotations

import errno
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from keras_partcrf.cli.console import Console, counted
from keras_partcrf.drawing.poses import paint_poses
from keras_partcrf.drawing.samples import save_picture
from keras_partcrf.errors import InputError
from keras_partcrf.io.background import read_ahead, work_behind
from keras_partcrf.io.images import read_image
from keras_partcrf.io.results import Results, Section
from keras_partcrf.io.sources import Source
from keras_partcrf.io.video import Frame, Video
from keras_partcrf.io.video_writer import video_writer
from keras_partcrf.poses import Poses

if TYPE_CHECKING:
    from keras_partcrf.data.box_file import BoxFile, GivenBox
    from keras_partcrf.estimator import PoseEstimator

_IMAGES_IN_FLIGHT = 1  # Each way. A photo can take 300 MB.
_FRAMES_BEHIND = 4


@dataclass
class Job:
    """Fills `results`. A bad file or a failed overlay is reported, and the rest go on.

    Attributes:
        overlay_folder: Where overlays go, or None for none.
        overlays: Those that have been written.
    """

    estimator: PoseEstimator
    results: Results
    console: Console
    box_file: BoxFile | None
    max_instances: int | None
    threshold: float
    joint_threshold: float
    smooth: bool
    overlay_folder: Path | None

    def __post_init__(self) -> None:
        self.overlays: list[Path] = []

    def run(self, sources: Sequence[Source]) -> None:
        image_ids = _image_ids(sources) | (self.box_file.image_ids if self.box_file else {})
        with (
            closing(read_ahead(_read_images(sources), _IMAGES_IN_FLIGHT)) as images,
            work_behind(_IMAGES_IN_FLIGHT) as submit,
        ):
            for source, pixels in self.console.progress(images, len(sources), "files"):
                try:
                    if isinstance(pixels, InputError):
                        raise pixels
                    if pixels is None:
                        self._video(source, image_ids[source])
                    else:
                        self._image(source, image_ids[source], pixels, submit)
                except InputError as error:
                    self.console.fault(error)

    def _image(
        self, source: Source, image_id: Any, pixels: np.ndarray, submit: Callable[..., None]
    ) -> None:
        given = self._given(source, 0)
        if given is None:
            poses = self.estimator.detect([pixels], self.max_instances, self.threshold)
        else:
            poses = self.estimator.predict([pixels], [_corners_and_sizes(given)])
        poses = self._record(Section(source, image_id, pixels.shape[1::-1]), poses, given)
        if not len(poses):
            cause = "Nobody was found in" if given is None else "No box was given for"
            self.console.note(f"{cause} {source.path}")
        if source.pages > 1:
            self.console.fault(
                f"{source.path} has {source.pages} pages, and only the first was read. "
                "Save them as a video, or as a file each"
            )
        submit(self._draw_image, source, pixels, poses)

    def _draw_image(self, source: Source, pixels: np.ndarray, poses: Poses) -> None:
        if folder := self.overlay_folder:
            with self._overlay(source.overlay(folder)) as path:
                paint_poses(pixels, poses, self.joint_threshold)
                save_picture(pixels, path)

    def _video(self, source: Source, image_id: Any) -> None:
        video = Video(source.path, self.console.fault)
        section = Section(source, image_id, video.size, video.stretch, video.fps)
        with closing(self._tracked(video, section)) as frames:
            if folder := self.overlay_folder:
                with self._overlay(source.overlay(folder)) as path:
                    self._draw_video(video, frames, path)
            for _ in frames:  # All of them with no overlay, or the rest after it failed.
                pass
        section.frame_count = video.frame_count
        given = self.box_file.boxes.get(source, {}) if self.box_file else {}
        if late := sorted(frame for frame in given if frame >= video.frame_count):
            self.console.fault(
                f"{source.path} has frames 0 to {video.frame_count - 1}, so the boxes of "
                f"{counted(len(late), 'frame')} from {late[0]} on were not used"
            )
        if not section.rows:
            self.console.note(f"Nobody was found in {source.path}")

    def _tracked(
        self, video: Video, section: Section
    ) -> Generator[tuple[Frame, Poses], None, None]:
        from keras_partcrf.estimator import Tracker

        tracker = Tracker(self.estimator, self.max_instances, self.threshold, self.smooth)
        with closing(iter(video)) as frames:
            for frame in self.console.progress(frames, video.frame_count, "frames"):
                given = self._given(section.source, frame.number)
                boxes = None if given is None else _corners_and_sizes(given)
                poses = tracker(frame.pixels, frame.time, frame.number, boxes)
                yield frame, self._record(section, poses, given)

    def _draw_video(self, video: Video, frames: Iterable[tuple[Frame, Poses]], path: Path) -> None:
        def draw(frame: Frame, poses: Poses) -> None:
            paint_poses(frame.pixels, poses, self.joint_threshold)
            write(frame)

        with (
            video_writer(path, video.size, video.fps) as write,
            work_behind(_FRAMES_BEHIND) as submit,
        ):
            for frame, poses in frames:
                submit(draw, frame, poses)

    @contextmanager
    def _overlay(self, path: Path) -> Iterator[Path]:
        try:
            yield path
            self.overlays.append(path)
        except OSError as error:
            self.console.fault(f"{path} could not be written ({error.strerror or error})")
            if error.errno in (errno.ENOSPC, errno.EDQUOT):
                self.overlay_folder = None
                self.console.note("No more overlays are drawn, to leave room for the keypoints")

    def _given(self, source: Source, frame: int) -> list[GivenBox] | None:
        if self.box_file is None:
            return None
        boxes = self.box_file.boxes.get(source, {}).get(frame, [])
        if self.max_instances and len(boxes) > self.max_instances:
            return sorted(boxes, key=lambda given: -given.score)[: self.max_instances]
        return boxes

    def _record(self, section: Section, poses: Poses, given: list[GivenBox] | None) -> Poses:
        if given:
            scores = poses.instance_scores * [x.score for x in given]
            poses = replace(poses, instance_scores=scores, found=np.ones(len(given), bool))
        self.results.add(section, poses, [x.category_id for x in given or ()])
        return poses


def _read_images(
    sources: Sequence[Source],
) -> Generator[tuple[Source, np.ndarray | InputError | None], None, None]:
    """Each source with its pixels, with its fault, or with None if it is a video."""
    for source in sources:
        try:
            yield source, None if source.is_video else read_image(source.path)
        except InputError as error:
            yield source, error


def _corners_and_sizes(given: list[GivenBox]) -> np.ndarray:
    return np.array([x.box for x in given], np.float32).reshape(-1, 4)


def _image_ids(sources: Sequence[Source]) -> dict[Source, Any]:
    """The numbers in the names if each has one of its own, as in COCO. Otherwise 1, 2, 3..."""
    numbers = [source.coco_id for source in sources]
    distinct = len(set(numbers) - {None}) == len(sources)
    return dict(zip(sources, numbers if distinct else range(1, len(sources) + 1), strict=True))
