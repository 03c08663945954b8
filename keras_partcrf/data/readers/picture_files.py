"""Finding the pictures that labels name, and their sizes, without decoding them."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from keras_partcrf.errors import InputError
from keras_partcrf.io.images import ImageError, image_size, quiet_pillow

_FAULTS_SHOWN = 50


def fold(name: str) -> str:
    """A file name as Windows and macOS compare it."""
    return unicodedata.normalize("NFC", name).casefold()


def split_name(written: str) -> tuple[str, str]:
    """The folder and file name of a path from any system."""
    folder, _, name = written.strip().replace("\\", "/").rpartition("/")
    return folder, name


def locate(label_file: Path, names: Sequence[str]) -> list[str]:
    """The paths of the pictures that a label file names; where they should be, if missing."""
    by_folder: dict[str, dict[str, str]] = defaultdict(dict)
    for written in dict.fromkeys(names):
        folder, name = split_name(written)
        by_folder[folder][written] = name
    roots = _roots(label_file.absolute())
    paths = {}
    for folder, files in by_folder.items():
        parts = [part for part in folder.split("/") if part]
        # Folders written on another machine match by their last parts. The very last may differ
        # only if it is the only one, or frames of different videos would be taken for each other.
        tails = [parts[start:] for start in range(len(parts) + (len(by_folder) == 1 or not parts))]
        candidates = [root.joinpath(*tail) for tail in tails for root in roots]
        if Path(folder).is_absolute():
            candidates.insert(0, Path(folder))
        home, listing = _first_holding(candidates, files.values())
        home = home or label_file.absolute().parent / folder
        prefix, exact = f"{home.resolve()}{os.sep}", set(listing)
        folded = {fold(name): name for name in listing}
        for written, name in files.items():
            paths[written] = prefix + (name if name in exact else folded.get(fold(name), name))
    return [paths[written] for written in names]


def _roots(label_file: Path) -> list[Path]:
    """The folders that pictures' names may start from, the likeliest first."""
    folder = label_file.parent.resolve()
    subsets = dict.fromkeys([label_file.stem, re.split(r"[_.-]", label_file.stem)[-1]])
    inside = [form.format(x) for x in subsets for form in ("images/{}", "{}/images", "{}")]
    roots = [base / x for base in (folder, folder.parent) for x in (*inside, "images", "")]
    if folder.parent.name == "labeled-data":
        roots.append(folder.parent.parent)
    return [root for root in roots if root.is_dir()]


def _first_holding(folders: list[Path], names: Iterable[str]) -> tuple[Path | None, list[str]]:
    wanted = set(map(fold, names))
    for folder in folders:
        _, _, listing = next(os.walk(folder), ("", [], []))
        if not wanted.isdisjoint(map(fold, listing)):
            return folder, listing
    return None, []


def picture_sizes(paths: Sequence[str]) -> tuple[np.ndarray, dict[str, str]]:
    """Upright sizes [N, 2], NaN for the pictures that don't open, and the cause for each such."""
    sizes: dict[str, tuple[float, float]] = dict.fromkeys(paths, (np.nan, np.nan))
    faults = {}
    with quiet_pillow():
        for path in sizes:
            try:
                sizes[path] = image_size(path)
            except ImageError as error:
                faults[path] = error.cause
    return np.array([sizes[path] for path in paths], float).reshape(-1, 2), faults


def unusable_pictures(faults: Sequence[str]) -> InputError:
    count = "1 picture" if len(faults) == 1 else f"{len(faults)} pictures"
    lines = [f"{count} cannot be used:", *faults[:_FAULTS_SHOWN]]
    if len(faults) > _FAULTS_SHOWN:
        lines.append(f"and {len(faults) - _FAULTS_SHOWN} more")
    return InputError("\n  ".join(lines))
