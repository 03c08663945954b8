"""Labelled poses, whatever format they came from."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from keras_partcrf.skeleton import Skeleton

OPTIONAL_COLUMNS = (
    *("head_sizes", "areas", "image_ids", "sizes", "crowds", "places", "sources"),
    *("exhaustive", "boxed"),
)
UNSTATED: dict[str, Any] = {
    "areas": np.nan,
    "sizes": (np.nan, np.nan),
    "crowds": False,
    "sources": 0,
    "exhaustive": True,
    "boxed": True,
}
"""What a row holds in a column that is None."""


@dataclass(frozen=True, eq=False)
class PoseSet:
    """Labels for N subjects, a row each. Rows of one picture have the same path.

    Attributes:
        skeleton: Names the J joints.
        paths: [N] strings, each row's picture.
        keypoints: [N, J, 2] float32 x and y, NaN where a joint is unlabelled.
        boxes: [N, 4] float32, what to crop around in training and in testing.
        metric: The name of the set's official metric, if it has one.
        head_sizes: [N] PCKh's unit, 0.6 of the head box's diagonal.
        areas: [N] the subjects' areas in square pixels, for OKS.
        image_ids: [N] the labels' own ids for their pictures.
        sizes: [N, 2] the width and height that the labels state for their pictures, or NaN.
        crowds: [N] whether a row is a crowd and not one subject.
        places: [N] strings that say where each row is written, for messages.
        sources: [N] which of several merged sets each row came from, counting from 0.
        exhaustive: [N] whether the labels list every subject in a row's picture, so that the rest
            of it shows what a subject is not. None means that they all do.
        ignored: What the labels list with no joint to learn or score: crowds, unlabelled
            subjects and pictures of nobody (with NaN boxes). COCO's AP takes them into account.
        boxed: [N] False where a row's box was derived from its joints. None means all true.
        findings: A sentence for each thing that was dropped or assumed in reading the labels.

    Example:
        >>> poses = load("my_labels")
        >>> complete = poses[poses.labelled.all(axis=1)]
    """

    skeleton: Skeleton
    paths: np.ndarray
    keypoints: np.ndarray
    boxes: np.ndarray
    metric: str | None = None
    head_sizes: np.ndarray | None = None
    areas: np.ndarray | None = None
    image_ids: np.ndarray | None = None
    sizes: np.ndarray | None = None
    crowds: np.ndarray | None = None
    places: np.ndarray | None = None
    sources: np.ndarray | None = None
    exhaustive: np.ndarray | None = None
    ignored: PoseSet | None = None
    boxed: np.ndarray | None = None
    findings: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, rows: Any) -> PoseSet:
        """The rows that an index, a slice, a list of indices or a mask selects.

        An image that loses all its rows takes its `ignored` rows with it. One that loses some is
        no longer exhaustive.
        """
        left_out = np.ones(len(self), bool)
        left_out[rows] = False
        chosen, losers = self.take(rows), set(self.paths[left_out])
        ignored = self.ignored
        if ignored is not None:
            gone = among(ignored.paths, losers.difference(chosen.paths))
            ignored = ignored.take(~gone).not_exhaustive_in(losers) or None
        return replace(chosen.not_exhaustive_in(losers), ignored=ignored)

    def take(self, rows: Any) -> PoseSet:
        """The same rows as `poses[rows]`, with `ignored` and `exhaustive` left as they are."""
        chosen = np.atleast_1d(np.arange(len(self))[rows])
        names = ("paths", "keypoints", "boxes", *OPTIONAL_COLUMNS)
        columns = {name: getattr(self, name) for name in names}
        return replace(self, **{k: v[chosen] for k, v in columns.items() if v is not None})

    def not_exhaustive_in(self, images: Iterable[str]) -> PoseSet:
        """This set, knowing that these images hold subjects that it does not list."""
        partial = among(self.paths, images)
        return (
            replace(self, exhaustive=self.column("exhaustive") & ~partial)
            if partial.any()
            else self
        )

    def column(self, name: str) -> np.ndarray:
        """A column such as "boxed" or "exhaustive", with a value a row even if it is None."""
        if (values := getattr(self, name)) is not None:
            return values
        return np.full((len(self), *np.shape(UNSTATED[name])), UNSTATED[name])

    @property
    def labelled(self) -> np.ndarray:
        """[N, J] whether each joint has a position."""
        return np.isfinite(self.keypoints).all(axis=-1)

    @property
    def posed(self) -> np.ndarray:
        """[N] whether each row has any labelled joint."""
        return np.asarray(self.labelled.any(axis=1))


def among(paths: np.ndarray, others: Iterable[str]) -> np.ndarray:
    """`np.isin` for paths, on which that takes quadratic time."""
    return np.fromiter(map(set(others).__contains__, paths), bool, len(paths))
