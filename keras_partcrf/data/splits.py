"""Seeded splits. A picture's side depends on its file name alone, not on what else is labelled."""

import hashlib
from collections.abc import Iterable

import numpy as np

from keras_partcrf.data.pose_set import PoseSet
from keras_partcrf.data.readers.picture_files import fold, split_name
from keras_partcrf.errors import InputError

TEST_FRACTION = 0.2


def drawn_for_testing(paths: Iterable[str]) -> np.ndarray:
    """Which rows test a set that has no split of its own."""
    return _lots(paths, "test") < TEST_FRACTION


def hold_out(
    poses: PoseSet, fraction: float = 0.1, at_most: int | None = None, seed: int = 0
) -> tuple[PoseSet, PoseSet]:
    """Cuts a set in two, (train, validation), with each picture's rows on one side.

    Validation gets about `fraction` of the pictures and no more than `at_most` rows, but each
    side gets at least one picture.
    """
    if not 0 < fraction < 1:
        raise InputError(f"`fraction` must be between 0 and 1. Received: {fraction}")
    pictures, owners, counts = np.unique(poses.paths, return_inverse=True, return_counts=True)
    if len(pictures) < 2:
        raise InputError(f"Validation needs 2 or more labelled pictures. Found: {len(pictures)}")
    lots = _lots(pictures, f"validation {seed}")
    order = np.argsort(lots, kind="stable")
    fits = np.cumsum(counts[order]) <= (len(poses) if at_most is None else at_most)
    taken = np.clip(np.sum(fits & (lots[order] < fraction)), 1, len(pictures) - 1)
    held = np.isin(owners, order[:taken])
    return poses[~held], poses[held]


def _lots(paths: Iterable[str], seed: str) -> np.ndarray:
    """A number in [0, 1) for each picture, whatever its folder, letter case and extension."""
    stems = (fold(split_name(str(path))[1]).rsplit(".", 1)[0] for path in paths)
    keys = (f"{seed}/{stem}".encode(errors="backslashreplace") for stem in stems)
    return np.array([int.from_bytes(hashlib.sha256(key).digest()[:6]) / 2**48 for key in keys])
