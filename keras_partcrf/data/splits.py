"""Seeded splits. An image's side depends on its name, and not on where its folder is."""

import hashlib
from collections.abc import Collection, Iterable
from dataclasses import replace

import numpy as np

from keras_partcrf.data.pose_set import PoseSet, among
from keras_partcrf.data.readers.picture_files import split_name
from keras_partcrf.errors import InputError
from keras_partcrf.io.names import fold

TEST_FRACTION = 0.2
LEAST_IMAGES_TO_SPLIT = 25
"""A smaller set needs every image for training, and a score on under five would say little."""


def drawn_for_testing(paths: np.ndarray, posed: np.ndarray) -> np.ndarray:
    """Which rows test a set that has no split of its own. `posed` marks the rows with joints."""
    images = set(paths[posed])
    drawn = _lots(paths, "test", images) < TEST_FRACTION
    return drawn & (len(images) >= LEAST_IMAGES_TO_SPLIT and not drawn[posed].all())


def hold_out(
    poses: PoseSet, fraction: float = 0.1, at_most: int | None = None, seed: int = 0
) -> tuple[PoseSet, PoseSet]:
    """Cuts a set in two, (train, validation), with all that an image has on one side.

    Args:
        poses: Labels of two or more images. Their `ignored` rows are divided too.
        fraction: About what share of the images validation gets. Each side gets at least one.
        at_most: The most rows that validation gets, unless its one image has more.
        seed: Chooses the draw.

    Example:
        >>> train, validation = hold_out(load("my_labels"), 0.2, at_most=300)
        >>> set(train.paths) & set(validation.paths)
        set()
    """
    if not 0 < fraction < 1:
        raise InputError(f"`fraction` must be between 0 and 1. Received: {fraction}")
    images, owners, counts = np.unique(poses.paths, return_inverse=True, return_counts=True)
    if len(images) < 2:
        raise InputError(f"Validation needs 2 or more labelled pictures. Found: {len(images)}")
    draw = f"validation {seed}"
    lots = _lots(images, draw, images)
    order = np.argsort(lots, kind="stable")
    fits = np.cumsum(counts[order]) <= (len(poses) if at_most is None else at_most)
    taken = np.clip(np.sum(fits & (lots[order] < fraction)), 1, len(images) - 1)
    held = np.isin(owners, order[:taken])
    train, validation = poses.take(~held), poses.take(held)
    if not (ignored := poses.ignored):
        return train, validation
    # Where `at_most` ends the draw early, it ends there for the images without rows too.
    drawn = _lots(ignored.paths, draw, images) < min(fraction, lots[order[taken]])
    held = np.where(among(ignored.paths, images), among(ignored.paths, validation.paths), drawn)
    return (
        replace(train, ignored=ignored.take(~held) or None),
        replace(validation, ignored=ignored.take(held) or None),
    )


def _lots(paths: Iterable[str], seed: str, images: Collection[str]) -> np.ndarray:
    """A number in [0, 1) for each path, from its file name less letter case and extension.

    Where the set's `images` share a few names, as the first frames of many videos do, the names
    alone cannot divide them, and their folders' names count too.
    """
    by_folder = len({_name(x, False) for x in images}) < LEAST_IMAGES_TO_SPLIT <= len(images)
    keys = (f"{seed}/{_name(x, by_folder)}".encode(errors="backslashreplace") for x in paths)
    return np.array([int.from_bytes(hashlib.sha256(key).digest()[:6]) / 2**48 for key in keys])


def _name(path: str, with_folder: bool) -> str:
    folder, name = split_name(fold(str(path)))
    stem = name.rsplit(".", 1)[0]
    return f"{split_name(folder)[1]}/{stem}" if with_folder else stem
