"""One subject's history, and how well it explains a new pose."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from keras_partcrf.estimator import scoring
from keras_partcrf.estimator.smoothing import OneEuroFilter
from keras_partcrf.geometry import box_centre, overlaps

_VELOCITY_SECONDS = 0.3  # Velocity and looks are averaged over about so long.
_LOOKS_SECONDS = 1.0
_LONGEST_COAST_SECONDS = 1.5
_MOST_SHRINKING = 0.85  # Of a box's sides, from one frame to the next.
_SURE_DRIFT = 0.35  # How far a subject strays from its course at once, in box sides,
_DRIFT_PER_SECOND = 0.5  # and while it is hidden.
_UNLIKE_COLOURS = 30.0  # In 8-bit levels.
_AROUND = np.array([[0, 0], [1, 1], [-1, 1], [1, -1], [-1, -1]]) * 0.015


class Sighting(NamedTuple):
    """A subject in one frame. `looks` has the [J, 3] colours at its joints."""

    pose: np.ndarray
    box: np.ndarray
    box_score: float
    looks: np.ndarray


def looks_of(pixels: np.ndarray, pose: np.ndarray, box: np.ndarray) -> np.ndarray:
    """Colours a little inside each joint, where the subject is more likely than its background."""
    centre = np.average(pose[:, :2], axis=0, weights=pose[:, 2] + 1e-6)
    points = (0.85 * pose[:, None, :2] + 0.15 * centre + _AROUND * box[2:].max()).round()
    x, y = np.clip(points, 0, np.subtract(pixels.shape[1::-1], 1)).astype(int).transpose(2, 0, 1)
    return pixels[y, x].mean(axis=1)


@dataclass(eq=False)
class Track:
    identity: int
    last: Sighting
    time: float
    looks: np.ndarray
    velocity: np.ndarray = field(default_factory=lambda: np.zeros(2))
    smoother: OneEuroFilter = field(default_factory=OneEuroFilter)

    def shift(self, time: float) -> np.ndarray:
        return self.velocity * min(time - self.time, _LONGEST_COAST_SECONDS)

    def expected(self, time: float) -> tuple[np.ndarray, np.ndarray]:
        """The pose and the box, if the subject has kept its course."""
        shift = self.shift(time)
        return self.last.pose + np.append(shift, 0), self.last.box + np.append(shift, [0, 0])

    def box_around(self, pose: np.ndarray) -> np.ndarray:
        """The box of a new pose: as far past its joints as the last one was past its own."""
        before, after = scoring.seen_extent(np.stack([self.last.pose, pose]))
        box = self.last.box
        low = after[:2] - np.maximum(before[:2] - box[:2], 0)
        high = after[:2] + after[2:] + np.maximum(box[:2] + box[2:] - before[:2] - before[2:], 0)
        # Joints that go out of sight for a frame must not take the box with them.
        sides = np.maximum(high - low, _MOST_SHRINKING * box[2:])
        return np.concatenate([(low + high - sides) / 2, sides], dtype=np.float32)

    def affinities(self, sightings: list[Sighting], time: float) -> np.ndarray:
        """From 0 to 1 for each: how well its place, size, pose and colours fit this subject."""
        poses, boxes, _, looks = map(np.array, zip(*sightings, strict=True))
        pose, box = self.expected(time)
        reach = box[2:].max() * (_SURE_DRIFT + _DRIFT_PER_SECOND * (time - self.time))
        reach += np.linalg.norm(self.shift(time)) / 2
        distances = np.linalg.norm(box_centre(boxes) - box_centre(box), axis=-1)
        growth = np.log(boxes[:, 2:].max(axis=1) / box[2:].max())
        near = np.exp(-0.5 * (distances / reach) ** 2 - 2 * growth**2)
        weights = poses[..., 2] * pose[:, 2] + 1e-6
        unlike = np.average(np.abs(looks - self.looks).mean(axis=-1), axis=1, weights=weights)
        alike = np.exp(-0.5 * (unlike / _UNLIKE_COLOURS) ** 2)
        same_pose = scoring.similarity(poses, boxes, pose[None], box[None])[:, 0]
        return (near * (0.5 + 1.5 * alike) + same_pose + overlaps(boxes, box)) / 4

    def update(self, sighting: Sighting, time: float, seconds: float) -> None:
        """`seconds` have passed since the subject was last seen."""
        weights = sighting.pose[:, 2] * self.last.pose[:, 2] + 1e-6
        step = np.average(sighting.pose[:, :2] - self.last.pose[:, :2], axis=0, weights=weights)
        self.velocity += -np.expm1(-seconds / _VELOCITY_SECONDS) * (step / seconds - self.velocity)
        rate = -np.expm1(-seconds / _LOOKS_SECONDS) * sighting.pose[:, 2:]
        self.looks = self.looks + rate * (sighting.looks - self.looks)
        self.last, self.time = sighting, time
