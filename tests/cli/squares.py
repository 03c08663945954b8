"""An estimator with exact answers and no network: its subjects are squares of pure colours."""

from dataclasses import replace

import numpy as np
from PIL import Image

from keras_partcrf import Skeleton
from keras_partcrf.poses import Poses
from tests.io.clips import write_clip

CORNERS = Skeleton(["left", "right", "foot"], [("left", "right")], [("left", "right")])
SIDE = 20
SCORES = 0.9, 0.7, 0.5  # Of the red, green and blue squares.
JOINT_SCORE = 0.8


def scene(*corners):
    """A red, a green and a blue square with these top left corners. None leaves one out."""
    pixels = np.zeros((90, 120, 3), np.uint8)
    for channel, corner in enumerate(corners):
        if corner:
            pixels[corner[1] : corner[1] + SIDE, corner[0] : corner[0] + SIDE, channel] = 255
    return pixels


def joints_at(corner, count=3):
    """Two top corners and a bottom one, and then points along the diagonal."""
    inner = [(step, step) for step in range(3, count)]
    return np.add([(0, 0), (SIDE, 0), (0, SIDE), *inner], corner, dtype=float)


def write_image(path, *corners):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(scene(*corners)).save(path)
    return path


def write_video(path, frames, **options):
    return write_clip(path, [scene(*corners) for corners in frames], "png", **options)


class SquareEstimator:
    skeleton = CORNERS

    def detect(self, images, max_instances, threshold):
        return replace(self.follow(images[0], max_instances, threshold), track_ids=None)

    def predict(self, images, boxes):
        return self._poses(boxes[0], np.ones(len(boxes[0])))

    def follow(self, pixels, max_instances, threshold):
        masks = pixels.transpose(2, 0, 1) > 127
        found = [n for n in range(3) if masks[n].any() and SCORES[n] >= threshold][:max_instances]
        boxes = [(*np.argwhere(masks[n]).min(axis=0)[::-1], SIDE, SIDE) for n in found]
        return replace(self._poses(boxes, np.take(SCORES, found)), track_ids=np.array(found, int))

    def _poses(self, boxes, scores):
        boxes, count = np.reshape(boxes, (-1, 4)), len(self.skeleton.joints)
        keypoints = np.reshape([joints_at(box[:2], count) for box in boxes], (-1, count, 2))
        rows = np.zeros(len(boxes), int)
        joint_scores = np.full(keypoints.shape[:2], JOINT_SCORE)
        return Poses(keypoints, joint_scores, self.skeleton, rows, rows == 0, boxes, scores)


class SquareTracker:
    def __init__(self, estimator, max_instances, threshold, smooth):
        self.estimator, self.limits, self.smooth = estimator, (max_instances, threshold), smooth

    def __call__(self, pixels, time, frame_number, boxes):
        if boxes is None:
            poses = self.estimator.follow(pixels, *self.limits)
        else:
            poses = replace(
                self.estimator.predict([pixels], [boxes]), track_ids=np.arange(len(boxes))
            )
        return replace(poses, frame=frame_number, time=time)
