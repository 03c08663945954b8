"""Labelled poses, whatever format they came from."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from keras_partcrf.skeleton import Skeleton

OPTIONAL_COLUMNS = (
    *("head_sizes", "areas", "image_ids", "sizes", "crowds", "places", "sources"),
    "exhaustive",
)


@dataclass(frozen=True, eq=False)
class PoseSet:
    """Labels for N subjects, a row each. Rows of one picture have the same path.

    Attributes:
        skeleton: Names the J joints.
        paths: [N] strings, each row's picture.
        keypoints: [N, J, 2] float32 x and y, NaN where a joint is unlabelled.
        boxes: [N, 4] float32, what to crop around in training and in testing.
        whole_pictures: The labels give no boxes and the subject is the whole picture, as with
            a fixed camera. A model trained on such a set never zooms in.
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
    """

    skeleton: Skeleton
    paths: np.ndarray
    keypoints: np.ndarray
    boxes: np.ndarray
    whole_pictures: bool = False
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

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, rows: Any) -> PoseSet:
        """The rows that an index, a slice, a list of indices or a mask selects."""
        chosen = np.atleast_1d(np.arange(len(self))[rows])
        names = ("paths", "keypoints", "boxes", *OPTIONAL_COLUMNS)
        columns = {name: getattr(self, name) for name in names}
        return replace(self, **{k: v[chosen] for k, v in columns.items() if v is not None})

    @property
    def labelled(self) -> np.ndarray:
        """[N, J] whether each joint has a position."""
        return np.isfinite(self.keypoints).all(axis=-1)
