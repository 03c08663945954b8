"""What a reader returns, and the steps that the readers share."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from enum import IntEnum
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from keras_partcrf.data.pose_set import PoseSet
from keras_partcrf.data.readers.findings import report, report_each
from keras_partcrf.skeleton import Skeleton

MATLAB_ORIGIN = 1
_LEAST_CONFIDENCE = 0.5


class Side(IntEnum):
    """Where the labels themselves put a row."""

    UNSAID = 0
    TRAIN = 1
    VALIDATION = 2
    TEST = 3
    NEITHER = 4

    @classmethod
    def named(cls, *words: str) -> "Side":
        """The side of the last word that names one, as in `train_test_split_val`."""
        forms = _SIDE_WORDS.items()
        sides = [side for x in words for side, form in forms if re.fullmatch(form, x, re.I)]
        return sides[-1] if sides else cls.UNSAID


_SIDE_WORDS = {
    Side.TRAIN: "train|training|trainval",
    Side.VALIDATION: "val|valid|validation|minival",
    Side.TEST: "test|testing",
}


@dataclass(frozen=True)
class Labels:
    """One file's rows of one class.

    Attributes:
        poses: A row with joints and a NaN box gets one around its joints or, if it is `boxed`,
            around its image. A row with neither stands for an image of nobody.
        sides: A `Side` for each row, or for all.
        kind: The class's name, in formats that have classes.
        file: The label file.
        background: The rows are of a class that is not wanted, and only list their images.
        extract: Writes the given images, where they are frames that are no files yet.
    """

    poses: PoseSet
    sides: np.ndarray | Side = Side.UNSAID
    kind: str | None = None
    file: Path = Path()
    background: bool = False
    extract: Callable[[Collection[str]], None] | None = None


def pose_set(
    skeleton: Skeleton, paths: Sequence[str], keypoints: Any, boxes: Any = None, **columns: Any
) -> PoseSet:
    """A PoseSet of the documented types. A joint that lacks one coordinate loses both."""
    points = np.array(keypoints, np.float32).reshape(len(paths), len(skeleton.joints), 2)
    points[~np.isfinite(points).all(axis=-1)] = np.nan
    boxes = np.full((len(paths), 4), np.nan) if boxes is None else np.reshape(boxes, (-1, 4))
    columns["boxed"] = np.full(len(paths), columns.get("boxed", np.isfinite(boxes).all(axis=1)))
    columns["places"] = np.array(columns["places"], object)
    return PoseSet(
        skeleton,
        np.array(paths, object),
        points,
        boxes.astype(np.float32),
        **columns,
    )


def where_flagged(points: np.ndarray, flags: np.ndarray) -> np.ndarray:
    """Points [..., 2] with NaN wherever their flag [...] is not above 0."""
    return np.where(flags[..., None] > 0, points, np.nan)


def where_visible(triples: np.ndarray, place: object) -> np.ndarray:
    """Points [..., 2] from x, y and COCO's flag, in whose place some tools write a confidence."""
    points, flags = triples[..., :2], triples[..., 2]
    if (unsure := (flags > 0) & (flags < _LEAST_CONFIDENCE)).any():
        report(
            f"{place}: flags are confidences, and {unsure.sum()} joints under {_LEAST_CONFIDENCE} "
            "count as unlabelled"
        )
    flagged = flags >= _LEAST_CONFIDENCE
    if (unplaced := flagged & (flags < 2) & (points == 0).all(axis=-1)).any():
        report(f"{place}: {unplaced.sum()} hidden joints at (0, 0) count as unlabelled")
    return where_flagged(points, flagged & ~unplaced)


def limbs_along(
    chains: Any, joints: Sequence[str], place: object, first: int | None = None
) -> list[tuple[int, int]]:
    """Pairs of indices, from lists of two or more joints. Edges that join no two are reported.

    A joint is given by its name or, if there is a `first`, by its number counted from that.
    """
    numbered = {} if first is None else {str(at + first): at for at in range(len(joints))}
    indices = {name: at for at, name in enumerate(joints)} | numbered
    limbs, bad = [], []
    for chain in chains if isinstance(chains, list) else [chains] * bool(chains):
        ends = [as_key(end) for end in chain] if isinstance(chain, list) else []
        bad += [chain] * (len(ends) < 2)
        for start, end in pairwise(ends):
            if start in indices and end in indices and start != end:
                limbs.append((indices[start], indices[end]))
            else:
                bad.append(f"[{start}, {end}]")
    report_each(f"{place}: edges of `skeleton` that do not join two joints are dropped", bad)
    return limbs


def as_key(value: Any) -> str:
    """A name or an id as text, so that 1, 1.0 and "1" are the same."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value).strip()
