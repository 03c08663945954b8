"""Paints one subject: which joints are linked, in what colours, and how thickly."""

import functools
from dataclasses import dataclass

import cv2
import numpy as np

from keras_partcrf.skeleton import Skeleton

Colour = tuple[int, int, int]

# Orange and blue stay apart for colour-blind eyes.
LEFT: Colour = (255, 150, 20)
RIGHT: Colour = (40, 170, 255)
CENTRE: Colour = (245, 245, 130)
_WHITE: Colour = (255, 255, 255)
_OUTLINE: Colour = (20, 20, 20)
_IDENTITIES: list[Colour] = [
    *((0, 200, 255), (255, 140, 20), (110, 235, 70), (255, 90, 200), (255, 225, 40)),
    *((170, 130, 255), (255, 80, 70), (40, 235, 190), (90, 140, 255), (255, 185, 160)),
]
_FRACTION_BITS = 4  # OpenCV takes sub-pixel positions as fixed-point integers.
_FARTHEST = 1e6  # Beyond this, those integers overflow.
_FONT = cv2.FONT_HERSHEY_SIMPLEX

_FACE = ("nose", "left_eye", "right_eye", "left_ear", "right_ear")
# A skeleton's limbs are its rigid parts. These links make a person look like one.
_PERSON_LINKS = [
    ("left_shoulder", "right_shoulder"),
    ("left_hip", "right_hip"),
    ("thorax", "neck"),
    *(("nose", f"{side}_eye") for side in ("left", "right")),
    *((f"{side}_eye", f"{side}_ear") for side in ("left", "right")),
]
_LEAST_FACE_PIXELS = 14
_FACE_STROKE = 0.55


@dataclass(frozen=True)
class _Plan:
    """How a skeleton is drawn. Joints are indices."""

    links: list[tuple[int, int]]
    sides: list[Colour]
    face: list[int]
    head: tuple[int, int] | None


def paint_figure(
    canvas: np.ndarray,
    points: np.ndarray,
    shown: np.ndarray,
    skeleton: Skeleton,
    track_id: int | None = None,
) -> None:
    """Paints the `shown` ones of [J, 2] points on an RGB image, by side or by identity."""
    plan = _plan(skeleton)
    shown = shown & (np.abs(points) < _FARTHEST).all(axis=1)
    if not shown.any():
        return
    # Lines grow more slowly than the subject: small ones stay visible, and large ones unhidden.
    extent = min(np.ptp(points[shown], axis=0).max(), max(canvas.shape[:2]))
    stroke = max(1.0, extent**0.8 / 26)
    links, joints, strokes = _parts(plan, points, shown, stroke)
    fixed = np.rint(np.where(shown[:, None], points, 0) * 2**_FRACTION_BITS).astype(int).tolist()
    own = None if track_id is None else _IDENTITIES[track_id % len(_IDENTITIES)]
    lines = [
        (fixed[start], fixed[end], max(1, round(min(strokes[start], strokes[end]))))
        for start, end in links
    ]
    for start, end, width in lines:
        _line(canvas, start, end, _OUTLINE, width + min(width, 2))
    for (start, end, width), link in zip(lines, links, strict=True):
        sides = {plan.sides[joint] for joint in link} - {CENTRE}
        _line(canvas, start, end, own or (sides.pop() if len(sides) == 1 else CENTRE), width)
    for joint in joints:
        radius, side = 0.9 * strokes[joint] + 0.4, plan.sides[joint]
        _dot(canvas, fixed[joint], _OUTLINE, radius + 0.75)
        _dot(canvas, fixed[joint], _WHITE if own and side == LEFT else own or side, radius)
    if own:
        _tag(canvas, points[shown], str(track_id), own, stroke)


def _parts(
    plan: _Plan, points: np.ndarray, shown: np.ndarray, stroke: float
) -> tuple[list[tuple[int, int]], list[int], list[float]]:
    """The links and joints to draw, and how thick a line is at each joint."""
    links, drawn, fine = plan.links, set(np.flatnonzero(shown).tolist()), set(plan.face)
    face = list(drawn & fine)
    if plan.head and len(face) > 1 and drawn >= set(plan.head):
        # A large head shows its face, and a small one the line from its neck to its top.
        if np.ptp(points[face], axis=0).max() >= _LEAST_FACE_PIXELS:
            links = [link for link in links if link != plan.head]
            fine.add(plan.head[1])
        else:
            drawn -= fine
    strokes = [stroke * (_FACE_STROKE if joint in fine else 1) for joint in range(len(points))]
    return [link for link in links if drawn.issuperset(link)], sorted(drawn), strokes


@functools.lru_cache(16)
def _plan(skeleton: Skeleton) -> _Plan:
    index = {name: at for at, name in enumerate(skeleton.joints)}
    names = [(limb.start, limb.end) for limb in skeleton.limbs]
    face = []
    if {"left_shoulder", "right_shoulder", "left_elbow", "right_elbow"} <= index.keys():
        names += [link for link in _PERSON_LINKS if index.keys() >= set(link)]
        face = [index[name] for name in _FACE if name in index]
        if index.keys() >= set(_FACE):
            names = [link for link in names if set(link) != {"left_ear", "right_ear"}]
    sides = dict.fromkeys(skeleton.joints, CENTRE)
    for pair in skeleton.symmetries:
        left, right = sorted(pair, key=lambda name: ("right" in name.lower(), name))
        sides |= {left: LEFT, right: RIGHT}
    has_head = ("neck", "head_top") in names
    return _Plan(
        links=[(index[start], index[end]) for start, end in dict.fromkeys(names)],
        sides=list(sides.values()),
        face=face,
        head=(index["neck"], index["head_top"]) if has_head else None,
    )


def _line(canvas: np.ndarray, start: list[int], end: list[int], colour: Colour, width: int) -> None:
    cv2.line(canvas, start, end, colour, width, cv2.LINE_AA, _FRACTION_BITS)


def _dot(canvas: np.ndarray, centre: list[int], colour: Colour, radius: float) -> None:
    size = round(radius * 2**_FRACTION_BITS)
    cv2.circle(canvas, centre, size, colour, cv2.FILLED, cv2.LINE_AA, _FRACTION_BITS)


def _tag(canvas: np.ndarray, points: np.ndarray, text: str, colour: Colour, stroke: float) -> None:
    """Writes `text` on a label above the points, or as near to there as the image allows."""
    weight = max(1, round(stroke / 3))
    scale = cv2.getFontScaleFromHeight(_FONT, round(9 + 1.8 * stroke), weight)
    (width, height), _ = cv2.getTextSize(text, _FONT, scale, weight)
    margin = max(2, height // 5)
    size = np.add([width, height], 2 * margin)
    above = points[points[:, 1].argmin()] - [size[0] / 2, size[1] + 4 * stroke + 2]
    left, top = np.clip(above, 0, np.maximum(canvas.shape[1::-1] - size, 0)).astype(int).tolist()
    cv2.rectangle(canvas, (left, top, *size.tolist()), colour, cv2.FILLED)
    origin = left + margin, top + margin + height - 1
    cv2.putText(canvas, text, origin, _FONT, scale, _OUTLINE, weight, cv2.LINE_AA)
