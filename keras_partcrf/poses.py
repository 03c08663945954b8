"""What an estimator gives."""

from __future__ import annotations

from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from keras_partcrf.skeleton import Skeleton

THRESHOLD = 0.3
"""The least instance score at which a subject counts, by default."""

MOST_SUBJECTS = 100
"""A finder gives no more boxes for an image."""


@dataclass(frozen=True, eq=False)
class Poses:
    """N poses, a row each. Indexing selects rows, as in `poses[poses.image_index == 0]`.

    Attributes:
        keypoints: [N, J, 2] x and y in the upright image's pixels.
        scores: [N, J] in [0, 1]. A joint that is out of view scores low.
        skeleton: Names the J joints.
        image_index: [N] which image each row is in.
        found: [N] False where nobody is there, and the keypoints are mere guesses.
        boxes: [N, 4] x, y, width and height.
        instance_scores: [N] in [0, 1], how sure the model is of the subject as a whole.
        track_ids: [N] in video, each subject's identity, counting from 0.
        frame: In video, the frame's number, counting from 0.
        time: In video, the frame's time in seconds.

    Example:
        >>> poses = estimator.detect("photo.jpg")
        >>> sure = poses[poses.instance_scores > 0.5]
        >>> noses = sure.keypoints[:, sure.joints.index("nose")]
    """

    keypoints: np.ndarray
    scores: np.ndarray
    skeleton: Skeleton
    image_index: np.ndarray
    found: np.ndarray
    boxes: np.ndarray
    instance_scores: np.ndarray
    track_ids: np.ndarray | None = None
    frame: int | None = None
    time: float | None = None

    @property
    def joints(self) -> tuple[str, ...]:
        """The J names."""
        return self.skeleton.joints

    def __len__(self) -> int:
        return len(self.keypoints)

    def __getitem__(self, rows: Any) -> Poses:
        chosen = np.atleast_1d(np.arange(len(self))[rows])
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        columns: dict[str, Any] = {
            name: value[chosen] for name, value in values.items() if isinstance(value, np.ndarray)
        }
        return replace(self, **columns)
