"""Finding the faults in a data set before any training time is spent on it."""

import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from keras_partcrf.data.pose_set import PoseSet
from keras_partcrf.data.readers.picture_files import unusable_pictures
from keras_partcrf.errors import InputError
from keras_partcrf.io.images import ImageError, quiet_pillow, verified_size

_MOST_THREADS = 8


@dataclass(frozen=True)
class Survey:
    """What a data set holds. `str` gives it as text.

    Attributes:
        subjects: The number of rows.
        pictures: The number of pictures that they are in.
        ignored: Crowds, unlabelled subjects and pictures of nobody, which are not rows.
        labelled: For each joint, the number of rows that label it.
        limbs: The number of rigid parts.
        symmetries: The number of pairs that swap in a mirror.
        outside: The number of labelled joints that lie outside their pictures.
        faults: A line for each picture that cannot be used.
        doubts: A line for each thing that can be used but is probably a mistake.
        findings: A line for each thing that was dropped or assumed in reading the labels.
    """

    subjects: int
    pictures: int
    ignored: int
    labelled: dict[str, int]
    limbs: int
    symmetries: int
    outside: int
    faults: list[str]
    doubts: list[str]
    findings: list[str]

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def __str__(self) -> str:
        width = max(map(len, self.labelled))
        mirroring = "" if self.symmetries else " (pictures are never mirrored)"
        lines = [
            f"Subjects: {self.subjects} in {self.pictures} pictures",
            f"Crowds, subjects with no joints and pictures of nobody: {self.ignored}",
            f"Limbs: {self.limbs}",
            f"Symmetries: {self.symmetries}{mirroring}",
            f"Joints outside their pictures: {self.outside}",
            f"Labels of each of the {len(self.labelled)} joints:",
            *(f"  {name:<{width}}  {count:>7}" for name, count in self.labelled.items()),
        ]
        lists = {"Findings": self.findings, "Doubts": self.doubts, "Faults": self.faults}
        for title, found in lists.items():
            lines += [f"{title}: {len(found)}", *(f"  {line}" for line in found)]
        return "\n".join(lines)


def require_pictures(poses: PoseSet) -> None:
    """Raises an InputError that names the pictures that are missing or broken, if any are.

    Args:
        poses: The labels. The pictures of their `ignored` rows are read too.

    Example:
        >>> data.checks.require_pictures(data.load("my_labels"))
    """
    if faults := _examine_all(poses)[1]:
        raise unusable_pictures(faults)


def survey(poses: PoseSet) -> Survey:
    """Counts a set's labels and reads all its pictures.

    Args:
        poses: The labels.

    Example:
        >>> data.checks.survey(data.load("my_labels", "all")).faults
        []
    """
    sizes, faults = _examine_all(poses)
    outside = ((poses.keypoints < -0.5) | (poses.keypoints > sizes[:, None] - 0.5)).any(axis=-1)
    counts = dict(zip(poses.skeleton.joints, poses.labelled.sum(axis=0).tolist(), strict=True))
    doubts = [f"{name} is never labelled" for name, count in counts.items() if not count]
    for row in np.flatnonzero(2 * outside.sum(axis=1) > poses.labelled.sum(axis=1)):
        doubts.append(f"most joints lie outside {poses.paths[row]}{_place(poses, row)}")
    return Survey(
        subjects=len(poses),
        pictures=len(set(poses.paths)),
        ignored=len(poses.ignored or ()),
        labelled=counts,
        limbs=len(poses.skeleton.limbs),
        symmetries=len(poses.skeleton.symmetries),
        outside=int(outside.sum()),
        faults=faults,
        doubts=doubts,
        findings=list(poses.findings),
    )


def _examine_all(poses: PoseSet) -> tuple[np.ndarray, list[str]]:
    """Each row's picture's size [N, 2], NaN if it has a fault, and a line for each fault."""
    sets = [poses, poses.ignored] if poses.ignored else [poses]
    paths = list(dict.fromkeys(path for rows in sets for path in rows.paths))
    if paths == [""]:
        raise InputError("These labels name no pictures, and can only score a file of predictions")
    threads = min(os.cpu_count() or 1, _MOST_THREADS)
    shares = [paths[start::threads] for start in range(threads)]
    with quiet_pillow(), ThreadPoolExecutor(threads) as pool:
        results = pool.map(lambda share: {path: _examine(path) for path in share}, shares)
        found = {path: result for share in results for path, result in share.items()}
    faults: dict[str, str] = {}
    for rows in sets:
        for row, path in enumerate(rows.paths):
            result = found[path]
            if not isinstance(result, str) and rows.sizes is not None:
                result = _as_stated(result, rows.sizes[row])
            if isinstance(result, str):
                faults.setdefault(path, f"{path} {result}{_place(rows, row)}")
    sizes = [(np.nan, np.nan) if path in faults else found[path] for path in poses.paths]
    return np.array(sizes, float).reshape(-1, 2), list(faults.values())


def _examine(path: str) -> tuple[int, int] | str:
    """A picture's upright size, or why it cannot be used."""
    try:
        return verified_size(path)
    except ImageError as error:
        return error.cause


def _as_stated(size: tuple[int, int], stated: np.ndarray) -> tuple[int, int] | str:
    """Labels made on a larger, smaller or unrotated copy would point at the wrong pixels."""
    if not (np.abs(stated - size) > 1).any():
        return size
    return f"is {size[0]} x {size[1]} upright, but its labels are for {stated[0]:g} x {stated[1]:g}"


def _place(poses: PoseSet, row: Any) -> str:
    return "" if poses.places is None else f" ({poses.places[row]})"
