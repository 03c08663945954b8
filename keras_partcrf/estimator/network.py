"""Find, crop, pose and suppress, written once for NumPy and for a TensorFlow graph.

The estimator runs this on arrays, and the SavedModel saves it as a graph. So no step here branches
on a value or asks for a length. A pose is [J, 3]: x, y and score.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from keras_partcrf import geometry
from keras_partcrf.errors import InputError
from keras_partcrf.estimator import scoring
from keras_partcrf.estimator.runtime import Runtime
from keras_partcrf.geometry import Tensor, box_centre, crop_windows, longer_side

MOST_SCALES = 32

_BOX_PER_THRESHOLD = 0.7  # A box that scores under this share of the threshold gets no pose.
_LEAST_BOX_SCORE = 0.05
_SPARE_CANDIDATES = 2
_SAME_BOX = 0.6
_SAME_POSE = 0.5
_CLOSING_STEPS = 4


class Subjects(NamedTuple):
    """[N, J, 3] poses, their [N, 4] boxes and [N] instance scores."""

    poses: Tensor
    boxes: Tensor
    scores: Tensor


class PoseNetwork:
    """A runtime's networks, with the geometry before and after them.

    Args:
        runtime: Runs the networks.
        warp: Takes an image, [N, 4] windows and a size to [N, size, size, 3] crops.
        xp: NumPy, or its stand-in for the tensors at hand.
        mirror: Whether to average each box's heatmaps with those of its mirror image.
        scales: The magnifications to average them over.
    """

    def __init__(
        self,
        runtime: Runtime,
        warp: Callable[[Tensor, Tensor, int], Tensor],
        xp: Any = np,
        mirror: bool = False,
        scales: Sequence[float] = (1.0,),
    ) -> None:
        self.runtime, self.spec, self.warp, self.xp = runtime, runtime.spec, warp, xp
        self.mirror = mirror
        self.scales: list[float] = np.asarray(scales, float).ravel().tolist()
        if not (0 < len(self.scales) <= MOST_SCALES and all(0.1 <= x <= 10 for x in self.scales)):
            raise InputError(
                f"`scales` must be 1 to {MOST_SCALES} numbers from 0.1 to 10. Received: {scales}"
            )
        if mirror and not self.spec.skeleton.symmetries:
            raise InputError("The model's skeleton has no symmetries, so it cannot be mirrored")

    @property
    def views(self) -> int:
        """The passes of the network that a box takes."""
        return len(self.scales) * (1 + self.mirror)

    def image_size(self, image: Tensor) -> Tensor:
        """Width and height."""
        return self.xp.asarray(
            [self.xp.size(image[0, :, 0]), self.xp.size(image[:, 0, 0])], "float32"
        )

    def crops(self, image: Tensor, boxes: Tensor, scales: Sequence[float] = ()) -> Tensor:
        """[N, scales, size, size, 3] crops of one image around [N, 4] boxes."""
        xp, size = self.xp, self.spec.crop_size
        zoomed = [self.warp(image, crop_windows(boxes, x, xp), size) for x in scales or self.scales]
        crops = xp.stack(zoomed, axis=1) if len(zoomed) > 1 else zoomed[0][:, None]
        if not self.spec.box_mask:
            return crops
        # Whole rows are multiplied far quicker than pixels of three channels.
        masks = xp.asarray(geometry.box_masks(boxes[:, 2:], size, xp), "float32")
        return crops * xp.concatenate([masks] * 3, axis=-1)[:, None]

    def heatmaps(self, crops: Tensor, stages: Sequence[str]) -> list[Tensor]:
        """The joints' maps after each stage, [N, H, W, J], in the frame of the plain crop."""
        xp = self.xp
        images = xp.reshape(crops, (-1, *crops.shape[2:]))
        maps = self.runtime.heatmaps(images, stages)
        if self.mirror:
            order = self.spec.skeleton.mirror_order()
            mirrored = self.runtime.heatmaps(images[:, :, ::-1], stages)
            pairs = zip(maps, mirrored, strict=True)
            maps = [(x + xp.take(y[:, :, ::-1], order, axis=-1)) / 2 for x, y in pairs]
        return maps if self.scales == [1.0] else [self._over_scales(x) for x in maps]

    def _over_scales(self, maps: Tensor) -> Tensor:
        xp, size, joints = self.xp, self.spec.map_size, maps.shape[-1]
        weights = _resampling(size, np.array(self.scales))
        rows = xp.matmul(weights, xp.reshape(maps, (-1, len(weights), size, size * joints)))
        cells = xp.matmul(
            weights[:, None], xp.reshape(rows, (-1, len(weights), size, size, joints))
        )
        # A magnified view sees only the middle, and has no say elsewhere.
        seen = weights.sum(axis=-1)
        return xp.sum(cells, axis=1) / np.maximum(seen.T @ seen, 1e-6)[..., None]

    def keypoints(self, crops: Tensor) -> Tensor:
        """[N, J, 3] in the plain crop's pixels."""
        if self.scales == [1.0] and not self.mirror:
            return self.runtime.keypoints(crops[:, 0])
        return self.runtime.decode(self.heatmaps(crops, self.spec.stages[-1:])[0])

    def placed(self, keypoints: Tensor, boxes: Tensor, sizes: Tensor) -> Tensor:
        """Poses in images of [N or 1, 2] sizes, from their crops. A joint past an edge scores 0."""
        xp, windows = self.xp, crop_windows(boxes, xp=self.xp)[:, None]
        sides = windows[..., 2:]
        points = windows[..., :2] + (keypoints[..., :2] + 0.5) * (sides / self.spec.crop_size)
        slack = sides / self.spec.map_size
        inside = xp.all((points > -slack) & (points < sizes[:, None] + slack), -1, keepdims=True)
        return xp.concatenate([points, keypoints[..., 2:] * xp.asarray(inside, "float32")], -1)

    def in_boxes(self, image: Tensor, boxes: Tensor) -> Tensor:
        keypoints = self.keypoints(self.crops(image, boxes))
        return self.placed(keypoints, boxes, self.image_size(image)[None])

    def confidence(self, poses: Tensor) -> Tensor:
        """The instance scores of poses whose boxes have none."""
        certain = float(self.spec.whole_pictures)
        return self.xp.maximum(scoring.confidence(poses, self.xp), certain)

    def candidates(self, image: Tensor, threshold: float, most: int) -> tuple[Tensor, Tensor]:
        """The boxes worth a pose, best first, and their scores. If none is, the best scores 0."""
        xp, size = self.xp, self.image_size(image)
        if not self.spec.view_size:
            box = self._closed_in(image)
            return box, xp.ones_like(box[:, 0])
        sides = geometry.view_extent(size, xp)
        corner = (size - 1 - sides) / 2
        view = self.warp(image, xp.concatenate([corner, sides])[None], self.spec.view_size)
        found = self.runtime.find(view)[0]
        least = max(threshold * _BOX_PER_THRESHOLD, _LEAST_BOX_SCORE)
        found = found[found[:, 0] >= xp.minimum(least, found[0, 0])]
        low, high = (
            xp.minimum(xp.maximum(corner + sides * x, 0.0), size - 1)
            for x in (found[:, 1:3], found[:, 3:])
        )
        boxes = xp.concatenate([low, xp.maximum(high - low, 1.0)], axis=-1)
        kept = scoring.first_of_each(geometry.overlaps(boxes[:, None], boxes, xp) > _SAME_BOX, xp)
        scores = found[:, 0] * xp.asarray(found[:, 0] >= least, "float32")
        return boxes[kept][: most + _SPARE_CANDIDATES], scores[kept][: most + _SPARE_CANDIDATES]

    def _closed_in(self, image: Tensor) -> Tensor:
        """With no finder: takes the whole image as the box, and moves it onto the pose seen."""
        xp, size = self.xp, self.image_size(image)[None]
        box = xp.concatenate(geometry.picture_box(size), axis=-1)
        for _ in range(0 if self.spec.whole_pictures else _CLOSING_STEPS):
            keypoints = self.runtime.keypoints(self.crops(image, box, [1.0])[:, 0])
            seen = geometry.padded(scoring.seen_extent(self.placed(keypoints, box, size), xp), xp)
            # A pose seen from afar is rough, so no step more than halves the box.
            sides = xp.maximum(seen[:, 2:], longer_side(box[:, 2:], xp) / 2)
            box = xp.concatenate([box_centre(seen) - sides / 2, sides], axis=-1)
        return box

    def scored(self, poses: Tensor, boxes: Tensor, box_scores: Tensor) -> Subjects:
        if not self.spec.view_size:
            return Subjects(poses, boxes, self.confidence(poses))
        return Subjects(poses, boxes, scoring.instance_scores(box_scores, poses, self.xp))

    def distinct(self, subjects: Subjects) -> Tensor:
        """The rows of the best pose of each subject, best first."""
        xp = self.xp
        order = xp.argsort(-subjects.scores, kind="stable")
        poses, boxes, _ = self.taken(subjects, order)
        same = scoring.similarity(poses, boxes, poses, boxes, xp) > _SAME_POSE
        return order[scoring.first_of_each(same, xp)]

    def taken(self, subjects: Subjects, rows: Tensor) -> Subjects:
        return Subjects(*(self.xp.take(column, rows, axis=0) for column in subjects))

    def guesses(self, image: Tensor, threshold: float, most: int) -> Subjects:
        """Distinct subjects, best first. There is at least one, however low it scores."""
        boxes, box_scores = self.candidates(image, threshold, most)
        subjects = self.scored(self.in_boxes(image, boxes), boxes, box_scores)
        return self.taken(subjects, self.distinct(subjects))

    def detect(self, image: Tensor, threshold: float, most: int) -> Subjects:
        """Up to `most` subjects that score at least `threshold`, best first."""
        subjects = self.guesses(image, threshold, most)
        return Subjects(*(x[subjects.scores >= threshold][:most] for x in subjects))

    def main_subject(self, image: Tensor, threshold: float) -> Subjects:
        """One row: a subject who counts if any does, preferring the clear and the large."""
        xp, subjects = self.xp, self.guesses(image, threshold, 2)
        prominence = subjects.scores * xp.sqrt(longer_side(subjects.boxes[:, 2:], xp)[:, 0])
        counts = xp.asarray(subjects.scores >= threshold, "float32")
        return self.taken(subjects, xp.argmax(prominence * (counts + 1e-3))[None])


def _resampling(size: int, scales: np.ndarray) -> np.ndarray:
    """[scales, size, size] weights that read a zoomed map's cells at the plain map's."""
    cells, middle = np.arange(size), (size - 1) / 2
    positions = middle + (cells - middle) * scales[:, None]
    # Catmull-Rom's cubic: straight lines between cells would pull each peak towards a cell.
    gaps = np.minimum(np.abs(positions[..., None] - cells), 2)
    near, far = 1 + gaps**2 * (1.5 * gaps - 2.5), -0.5 * (gaps - 1) * (gaps - 2) ** 2
    inside = (np.abs(positions - middle) <= middle + 0.5)[..., None]
    return np.where(inside, np.where(gaps < 1, near, far), 0).astype("float32")
