"""Follows subjects through the frames of a video."""

from __future__ import annotations

import itertools
import math
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from keras_partcrf.errors import InputError
from keras_partcrf.estimator.inputs import check_limits
from keras_partcrf.estimator.lookout import Lookout
from keras_partcrf.estimator.network import Subjects
from keras_partcrf.estimator.smoothing import OneEuroFilter
from keras_partcrf.estimator.tracks import Sighting, Track, looks_of
from keras_partcrf.geometry import overlaps
from keras_partcrf.io.boxes import as_boxes
from keras_partcrf.io.images import as_pixels
from keras_partcrf.poses import MOST_SUBJECTS, THRESHOLD, Poses

if TYPE_CHECKING:
    from keras_partcrf.estimator.pose_estimator import PoseEstimator

_KEPT_PER_THRESHOLD = 0.75  # A subject who is known counts at a lower score than a new one.
_SAME_BOX = 0.4
_UNCONFIRMED = 0.4  # Multiplies the box score of a subject whom a search passes over.
_LEAST_AFFINITY = 0.15
_IN_VIEW_BONUS = 0.1
_LONGEST_HIDING_SECONDS = 2.5
_SHORTEST_STEP_SECONDS = 1e-3


class Tracker:
    """Call it with each frame in turn, to follow everyone. `PoseEstimator.track` does that.

    Args:
        estimator: Finds the subjects and their poses.
        max_instances: How many subjects there are: there are then no more identities.
        threshold: The least instance score at which a new subject counts.
        smooth: Whether to damp jitter, which also damps quick, small movements.

    Example:
        >>> tracker = Tracker(estimator, max_instances=2)
        >>> for frame in Video("clip.mp4"):
        ...     poses = tracker(frame.pixels, frame.time, frame.number)
    """

    def __init__(
        self,
        estimator: PoseEstimator,
        max_instances: int | None = None,
        threshold: float = THRESHOLD,
        smooth: bool = False,
    ) -> None:
        check_limits(max_instances, threshold)
        self.network = estimator.network
        self.max_instances, self.threshold, self.smooth = max_instances, threshold, smooth
        self.searches = 0
        self._lookout = Lookout()
        self._identities = itertools.count()
        self._tracks: list[Track] = []
        self._in_view: list[Track] = []

    def __call__(self, pixels: Any, time: float, frame: int, boxes: Any = None) -> Poses:
        """The subjects of an RGB frame, given its time in seconds and its number.

        With [N, 4] `boxes` the finder is not run, and there is a row for each box, in order.
        """
        pixels = as_pixels(pixels, "frame")
        if boxes is None:
            subjects, box_scores = self._look(pixels, time)
        else:
            boxes = as_boxes(boxes, "boxes")
            if len(boxes) > (self.max_instances or len(boxes)):
                raise InputError(f"Frame {frame} has more boxes than `max_instances`: {len(boxes)}")
            poses = self.network.in_boxes(pixels, boxes)
            subjects = Subjects(poses, boxes, self.network.confidence(poses))
            box_scores = np.ones(len(boxes))
        sightings = [
            Sighting(pose, box, score, looks_of(pixels, pose, box))
            for pose, box, score in zip(subjects.poses, subjects.boxes, box_scores, strict=True)
        ]
        welcome = (subjects.scores >= self.threshold) | (boxes is not None)
        tracks = self._identify(sightings, welcome, time)
        rows = sorted(tracks)
        points = subjects.poses[rows, :, :2]
        for at, row in enumerate(rows):
            points[at] = self._advance(tracks[row], sightings[row], time)
        self._in_view = [tracks[row] for row in rows]
        poses, boxes, scores = (column[rows] for column in subjects)
        return Poses(
            points,
            poses[..., 2],
            self.network.spec.skeleton,
            np.full(len(rows), frame),
            scores >= _KEPT_PER_THRESHOLD * self.threshold,
            boxes,
            scores,
            np.array([track.identity for track in self._in_view], int),
            frame,
            time,
        )

    def _look(self, pixels: np.ndarray, time: float) -> tuple[Subjects, np.ndarray]:
        """Poses where subjects are expected, and from a search if one is due or one is lost."""
        expected = np.array([x.expected(time)[1] for x in self._in_view], "float32").reshape(-1, 4)
        full = len(expected) >= (self.max_instances or MOST_SUBJECTS)
        has_finder = bool(self.network.spec.view_size)
        due = self._lookout.wants_search(pixels, time, expected, full)
        if not (self.network.spec.whole_pictures or (due and (has_finder or not len(expected)))):
            subjects, box_scores = self._pose(pixels, expected, expected[:0], np.zeros(0), 1.0)
            if len(box_scores) == len(expected):
                return subjects, box_scores
        self.searches += 1
        self._lookout.note_search(pixels, time)
        least, most = _KEPT_PER_THRESHOLD * self.threshold, self.max_instances or MOST_SUBJECTS
        found = self.network.candidates(pixels, least, most)
        subjects, box_scores = self._pose(pixels, expected, *found, _UNCONFIRMED)
        if len(box_scores) < len(expected):
            self._lookout.note_loss(time)
        return subjects, box_scores

    def _pose(
        self,
        pixels: np.ndarray,
        expected: np.ndarray,
        found: np.ndarray,
        found_scores: np.ndarray,
        trust: float,
    ) -> tuple[Subjects, np.ndarray]:
        """The distinct subjects in `found` boxes, and in the `expected` ones that those lack."""
        confirmed = _pairs(overlaps(expected[:, None], found), _SAME_BOX)
        followed = [row for row in range(len(expected)) if row not in confirmed]
        tracks = [self._in_view[row] for row in followed]
        boxes = np.concatenate([found, expected[followed]])
        box_scores = np.append(found_scores, [trust * track.last.box_score for track in tracks])
        poses = self.network.in_boxes(pixels, boxes)
        for row, track in enumerate(tracks, len(found)):
            boxes[row] = track.box_around(poses[row])
        subjects = self.network.scored(poses, boxes, box_scores.astype(np.float32))
        rows = self.network.distinct(subjects) if len(boxes) > 1 else np.arange(len(boxes))
        rows = rows[subjects.scores[rows] >= _KEPT_PER_THRESHOLD * self.threshold]
        if self.max_instances:
            # Those who were in view keep their places against a newcomer who scores better.
            known = (rows >= len(found)) | np.isin(rows, list(confirmed.values()))
            ranks = np.argsort(-subjects.scores[rows] * (1 + known), kind="stable")
            rows = rows[np.sort(ranks[: self.max_instances])]
        return self.network.taken(subjects, rows), box_scores[rows]

    def _identify(self, seen: list[Sighting], welcome: np.ndarray, time: float) -> dict[int, Track]:
        """The track of each sighting that has one, or is `welcome` to start one."""
        if not self.max_instances:
            oldest = time - _LONGEST_HIDING_SECONDS
            self._tracks = [x for x in self._tracks if x in self._in_view or x.time >= oldest]
        known = self._tracks.copy() if seen else []
        affinities = (
            np.array([x.affinities(seen, time) for x in known]).reshape(-1, len(seen) or 1).T
        )
        bonus = _IN_VIEW_BONUS * np.array([track in self._in_view for track in known])
        pairs = _pairs(affinities + bonus * (affinities > _LEAST_AFFINITY), _LEAST_AFFINITY)
        tracks = {row: known[column] for row, column in pairs.items()}
        for row in (x for x in np.flatnonzero(welcome).tolist() if x not in pairs):
            if len(self._tracks) < (self.max_instances or math.inf):
                self._tracks.append(Track(next(self._identities), seen[row], time, seen[row].looks))
                tracks[row] = self._tracks[-1]
            else:
                free = [at for at, track in enumerate(known) if track not in tracks.values()]
                tracks[row] = track = known[free[affinities[row, free].argmax()]]
                track.last, track.velocity = seen[row], np.zeros(2)
        return tracks

    def _advance(self, track: Track, sighting: Sighting, time: float) -> np.ndarray:
        """Adds a sighting to its track, and gives the points to report."""
        seconds = max(time - track.time, _SHORTEST_STEP_SECONDS)
        if track not in self._in_view:
            track.smoother = OneEuroFilter()
        track.update(sighting, time, seconds)
        points = sighting.pose[:, :2]
        return track.smoother(points, seconds, sighting.box[2:].max()) if self.smooth else points


def _pairs(affinities: np.ndarray, least: float) -> dict[int, int]:
    """Rows matched to columns one to one, for the greatest sum of affinities above `least`."""
    gains = np.where(affinities > least, affinities, 0)
    rows, columns = np.nonzero(gains)
    if len(set(rows)) < len(rows) or len(set(columns)) < len(columns):
        from scipy.optimize import linear_sum_assignment

        rows, columns = linear_sum_assignment(gains, maximize=True)
    return {int(x): int(y) for x, y in zip(rows, columns, strict=True) if gains[x, y]}


class PoseTracker:
    """Follows one subject: call it with each RGB frame in turn, and get one row.

    Args:
        estimator: Finds the subject and its pose.
        fps: Frames a second.
        smooth: Whether to damp the jitter of slow joints, which also damps quick, small movements.

    Example:
        >>> track = PoseTracker(estimator, fps=10)
        >>> [len(track(frame.pixels)) for frame in Video("clip.mp4")]
        [1, 1]
    """

    def __init__(self, estimator: PoseEstimator, fps: float, smooth: bool = True) -> None:
        if not 0 < fps < math.inf:
            raise InputError(f"`fps` must be above 0. Received: {fps}")
        self.fps = fps
        self._tracker = Tracker(estimator, 1, smooth=smooth)
        self._numbers = itertools.count()

    def __call__(self, frame: Any) -> Poses:
        """The one pose of a frame. Where nobody is `found`, it is all zeros."""
        number = next(self._numbers)
        poses = self._tracker(frame, number / self.fps, number)
        arrays = {k: x for k, x in vars(poses).items() if isinstance(x, np.ndarray)}
        zeros: dict[str, Any] = {k: np.zeros((1, *x.shape[1:]), x.dtype) for k, x in arrays.items()}
        return poses if len(poses) else replace(poses, **zeros)
