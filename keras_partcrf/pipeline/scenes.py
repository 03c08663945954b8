"""Labels by image, with everything that each shows: what a finder learns from."""

from typing import NamedTuple

import numpy as np

from keras_partcrf.data.pose_set import PoseSet
from keras_partcrf.geometry import extent, intersections, padded
from keras_partcrf.io.images import image_size

_LEAST_LABELLED = 0.7  # Of the usual number of joints, for them to outline their subject.


class Scenes(NamedTuple):
    """M images, and the N boxes in them, sorted by image.

    Attributes:
        paths: [M].
        sizes: [M, 2] width and height.
        exhaustive: [M] whether every subject has a box.
        firsts: [M] each image's first box.
        counts: [M] how many it has.
        boxes: [N, 4].
        joints: [N, J, 2].
        boxed: [N] False where a box is its joints' padded extent.
        unsure: [N] True for a crowd, or a subject of unknown extent.
    """

    paths: np.ndarray
    sizes: np.ndarray
    exhaustive: np.ndarray
    firsts: np.ndarray
    counts: np.ndarray
    boxes: np.ndarray
    joints: np.ndarray
    boxed: np.ndarray
    unsure: np.ndarray

    @classmethod
    def of(cls, poses: PoseSet) -> "Scenes":
        sets = [poses, poses.ignored] if poses.ignored else [poses]

        def column(name: str) -> np.ndarray:
            return np.concatenate([x.column(name) for x in sets])

        joints, boxes, exhaustive = column("keypoints"), column("boxes"), column("exhaustive")
        labelled = np.isfinite(joints[..., 0])
        # The sets that leave people out have boxes to crop by, which do not hug anyone.
        outlined = ~exhaustive & labelled.any(axis=1)
        boxes[outlined] = padded(extent(joints, labelled))[outlined]
        counts = labelled.sum(axis=1)
        sparse = outlined & (counts < _LEAST_LABELLED * np.median(counts[: len(poses)]))

        paths, images = np.unique(column("paths"), return_inverse=True)
        rows = np.flatnonzero(np.isfinite(boxes).all(axis=1))
        rows = rows[np.argsort(images[rows], kind="stable")]
        counts = np.bincount(images[rows], minlength=len(paths))
        return cls(
            paths,
            np.array([image_size(path) for path in paths], "float32"),
            np.bincount(images, ~exhaustive) == 0,
            np.cumsum(counts) - counts,
            counts,
            boxes[rows],
            joints[rows],
            (column("boxed") & ~outlined)[rows],
            (column("crowds") | sparse)[rows],
        )

    def empty_boxes(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        """The paths and boxes of up to `count` places, as large as subjects, where none is."""
        random = np.random.default_rng(0)
        if not (count and self.exhaustive.any()):
            return self.paths[:0], self.boxes[:0]
        images = random.choice(np.flatnonzero(self.exhaustive), 4 * count)
        sizes = np.minimum(random.choice(self.boxes[:, 2:], len(images)), self.sizes[images])
        corners = random.uniform(size=sizes.shape) * (self.sizes[images] - sizes)
        boxes = np.concatenate([corners, sizes], axis=1, dtype="float32")
        clear = [
            not intersections(box, self.boxes[first : first + number]).any()
            for box, first, number in zip(
                boxes, self.firsts[images], self.counts[images], strict=True
            )
        ]
        return self.paths[images[clear]][:count], boxes[clear][:count]
