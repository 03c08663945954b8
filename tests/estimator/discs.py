"""Coloured discs, and a runtime that finds and poses them without any network."""

import cv2
import numpy as np

from keras_partcrf import PoseEstimator, Skeleton
from keras_partcrf.spec import PoseSpec

RADIUS = 20
COLOURS = np.array([[250, 40, 40], [40, 250, 40], [40, 40, 250]])
# Three joints, as shares of the radius from the centre.
JOINTS = np.array([[0, -0.8], [-0.7, 0.5], [0.7, 0.5]])


def frame(centres, width=400, height=200):
    """A disc of each colour at its centre, if it has one. Later discs hide earlier ones."""
    pixels = np.zeros((height, width, 3), np.uint8)
    for centre, colour in zip(centres, COLOURS.tolist(), strict=False):
        if centre is not None:
            cv2.circle(pixels, np.round(centre).astype(int).tolist(), RADIUS, colour, cv2.FILLED)
    return pixels


def seen(pixels):
    """The x and y of each colour's pixels, for the colours that have any."""
    places = (np.argwhere(pixels[..., channel] > 145)[:, ::-1] for channel in range(3))
    return [x for x in places if len(x) > 8]


class Discs:
    """`echo` adds a second, larger and weaker box for each disc. `ghost` is a box of nobody."""

    name = "discs"
    spec = PoseSpec(Skeleton(["top", "one", "other"]), 64, 16, view_size=160)

    def __init__(self, echo=False, ghost=False):
        self.echo, self.ghost, self.searches = echo, ghost, 0

    def find(self, views):
        self.searches += 1
        boxes = [[0.9 * self.ghost, 0.9, 0.4, 0.99, 0.6]]
        for points in seen(views[0]):
            low, high = points.min(axis=0) / 160, (points.max(axis=0) + 1) / 160
            boxes.append([0.8, *low, *high])
            boxes.append([0.6 * self.echo, *(1.25 * low - high / 4), *(1.25 * high - low / 4)])
        return np.float32([sorted(boxes, reverse=True)])

    def keypoints(self, crops):
        poses = np.zeros((len(crops), 3, 3), np.float32)
        for pose, crop in zip(poses, crops, strict=True):
            if discs := seen(crop):
                points = min(discs, key=lambda x: np.linalg.norm(x.mean(axis=0) - 31.5))
                radius = np.ptp(points, axis=0).max() / 2
                pose[:, :2] = points.mean(axis=0) + radius * JOINTS
                pose[:, 2] = min(len(points) / (np.pi * radius**2), 1)
        return poses


def disc_estimator(**options):
    return PoseEstimator(Discs(**options))
