"""Poses drawn on pictures, and pictures laid out on a sheet."""

from collections.abc import Sequence

import cv2
import numpy as np

from keras_partcrf.errors import InputError
from keras_partcrf.skeleton import Skeleton

Colour = tuple[int, int, int]

# Orange and blue stay apart for colour-blind eyes.
LEFT: Colour = (255, 150, 20)
RIGHT: Colour = (40, 170, 255)
CENTRE: Colour = (245, 245, 130)
_OUTLINE: Colour = (20, 20, 20)
_BACKGROUND = 32
_FRACTION_BITS = 4  # OpenCV takes sub-pixel positions as fixed-point integers.
_FARTHEST = 1e6  # Beyond this, those integers overflow.


def draw_pose(
    rgb: np.ndarray,
    keypoints: np.ndarray,
    skeleton: Skeleton,
    scores: np.ndarray | None = None,
    threshold: float = 0.3,
) -> np.ndarray:
    """A copy of an RGB uint8 picture with one pose [J, 2] on it: left orange, right blue.

    Joints that are NaN or score under `threshold` are left out, and so are their limbs.
    """
    points = np.asarray(keypoints, float)
    if points.shape != (len(skeleton.joints), 2):
        raise InputError(
            f"`keypoints` must have shape ({len(skeleton.joints)}, 2). Received: {points.shape}"
        )
    canvas = np.array(rgb, np.uint8, order="C")
    shown = (np.abs(points) < _FARTHEST).all(axis=1)
    if scores is not None:
        shown &= np.asarray(scores) >= threshold
    if not shown.any():
        return canvas
    extent = min(np.ptp(points[shown], axis=0).max(), max(canvas.shape[:2]))
    thickness = max(1, round(extent / 70))
    unit = 2**_FRACTION_BITS
    fixed = {int(at): np.round(points[at] * unit).astype(int).tolist() for at in np.where(shown)[0]}
    colours = _joint_colours(skeleton)
    for start, end in skeleton.limb_ends:
        if start in fixed and end in fixed:
            sides = {colours[start], colours[end]} - {CENTRE}
            colour = sides.pop() if len(sides) == 1 else CENTRE
            cv2.line(
                canvas, fixed[start], fixed[end], colour, thickness, cv2.LINE_AA, _FRACTION_BITS
            )
    for joint, centre in fixed.items():
        for radius, colour in (thickness + 1.5, _OUTLINE), (thickness + 0.75, colours[joint]):
            size = round(radius * unit)
            cv2.circle(canvas, centre, size, colour, cv2.FILLED, cv2.LINE_AA, _FRACTION_BITS)
    return canvas


def sheet(pictures: Sequence[np.ndarray], columns: int, gap: int = 2) -> np.ndarray:
    """RGB pictures in rows of `columns`, each in the middle of a cell that fits the largest."""
    if not len(pictures) or columns < 1:
        raise InputError(
            f"A sheet needs pictures and columns. Received: {len(pictures)} and {columns}"
        )
    columns = min(columns, len(pictures))
    cell = np.max([picture.shape[:2] for picture in pictures], axis=0)
    size = (cell + gap) * (-(-len(pictures) // columns), columns) - gap
    page = np.full((*size, 3), _BACKGROUND, np.uint8)
    for index, picture in enumerate(pictures):
        top, left = (cell + gap) * divmod(index, columns) + (cell - picture.shape[:2]) // 2
        page[top : top + picture.shape[0], left : left + picture.shape[1]] = picture
    return page


def _joint_colours(skeleton: Skeleton) -> list[Colour]:
    colours: dict[str, Colour] = {}
    for pair in skeleton.symmetries:
        left, right = sorted(pair, key=lambda name: "right" in name.lower())
        colours |= {left: LEFT, right: RIGHT}
    return [colours.get(name, CENTRE) for name in skeleton.joints]
