"""Holds poses until they are written, on disk once they are many."""

import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from keras_partcrf.errors import InputError
from keras_partcrf.io.sources import Source
from keras_partcrf.poses import Poses
from keras_partcrf.skeleton import Skeleton

COCO_PERSON = 1
_BYTES_IN_MEMORY = 2**25
_ROWS_AT_ONCE = 4096


@dataclass
class Section:
    """One image's or video's share of the results.

    Attributes:
        source: The file.
        image_id: What COCO's format calls it.
        size: Its width and height, as the model saw it.
        stretch: By how much x and y were enlarged to make a video's pixels square.
        fps: A video's frames a second.
        frame_count: The number of frames so far, with those that have no pose.
        individuals: The largest track id so far, plus one.
        rows: Which rows of the store are its own.

    Example:
        >>> photo = Source(Path("photo.jpg"), is_video=False, pages=1, name="photo")
        >>> section = Section(photo, image_id=1, size=(512, 512))
    """

    source: Source
    image_id: Any
    size: tuple[int, int]
    stretch: tuple[float, float] = (1.0, 1.0)
    fps: float | None = None
    frame_count: int = 0
    individuals: int = 0
    rows: range = range(0)

    def stored_points(self, points: np.ndarray) -> np.ndarray:
        """[..., 3] x, y and score in a frame's stored pixels, which other pose tools show."""
        factors = np.array([*self.stretch, 1])
        return np.where(factors == 1, points, (points + 0.5) / factors - 0.5)


class Results:
    """Poses in the order that they were found. An interrupted `add` leaves the others whole.

    Args:
        skeleton: The joints that are kept, in their order.

    Example:
        >>> photo = Source(Path("photo.jpg"), is_video=False, pages=1, name="photo")
        >>> results = Results(estimator.skeleton)
        >>> results.add(Section(photo, 1, (512, 512)), estimator.predict(photo.path))
        >>> writer_for("csv", Path())(Path("keypoints.csv"), results, results.sections)
        >>> results.close()
    """

    def __init__(self, skeleton: Skeleton) -> None:
        self.skeleton = skeleton
        self.sections: list[Section] = []
        self.categories: list[Any] = []
        self._row = np.dtype(
            [
                ("frame", "i8"),
                ("time", "f8"),
                ("track", "i4"),  # In an image, the pose's place.
                ("category", "i4"),  # An index into `categories`.
                ("score", "f4"),
                ("box", "f4", 4),
                ("points", "f4", (len(skeleton.joints), 3)),
            ]
        )
        self._file = tempfile.SpooledTemporaryFile(_BYTES_IN_MEMORY)  # noqa: SIM115

    def __len__(self) -> int:
        return self.sections[-1].rows.stop if self.sections else 0

    def add(self, section: Section, poses: Poses, category_ids: Sequence[Any] = ()) -> None:
        """Adds an image's poses, or the next frame's. Joints are taken by name."""
        joints = [poses.joints.index(name) for name in self.skeleton.joints]
        rows = np.zeros(len(poses), self._row)
        rows["frame"], rows["time"] = poses.frame or 0, poses.time or 0
        rows["track"] = np.arange(len(poses)) if poses.track_ids is None else poses.track_ids
        rows["category"] = [self._category(x) for x in category_ids or [COCO_PERSON] * len(poses)]
        rows["score"], rows["box"] = poses.instance_scores, poses.boxes
        rows["points"] = np.dstack([poses.keypoints, poses.scores])[:, joints]
        start = len(self)
        try:
            self._file.seek(start * self._row.itemsize)
            self._file.write(rows.tobytes())
            self._file.flush()
        except OSError as error:
            place = tempfile.gettempdir()
            raise InputError(f"{place} cannot hold more poses ({error.strerror})") from None
        if not self.sections or self.sections[-1] is not section:
            section.rows = range(start, start)
            self.sections.append(section)
        section.frame_count = (poses.frame or 0) + 1
        section.individuals = max(section.individuals, int(rows["track"].max(initial=-1)) + 1)
        section.rows = range(section.rows.start, start + len(rows))

    def rows(self, section: Section) -> Iterator[np.void]:
        """A section's poses, with the fields that `__init__` lists."""
        for start in section.rows[::_ROWS_AT_ONCE]:
            self._file.seek(start * self._row.itemsize)
            count = min(_ROWS_AT_ONCE, section.rows.stop - start)
            yield from np.frombuffer(self._file.read(count * self._row.itemsize), self._row)

    def close(self) -> None:
        self._file.close()

    def _category(self, category_id: Any) -> int:
        if category_id not in self.categories:
            self.categories.append(category_id)
        return self.categories.index(category_id)
