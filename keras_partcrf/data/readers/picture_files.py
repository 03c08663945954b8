"""Finding the pictures that labels name, and their sizes, without decoding them."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path

import numpy as np

from keras_partcrf.errors import InputError
from keras_partcrf.io.images import ImageError, image_size, quiet_pillow
from keras_partcrf.io.names import fold

_FAULTS_SHOWN = 50


def split_name(written: str) -> tuple[str, str]:
    """The folder and file name of a path from any system."""
    folder, _, name = written.strip().replace("\\", "/").rpartition("/")
    return folder, name


class Finder:
    """Finds paths in any letter case, and lists each folder once."""

    def __init__(self) -> None:
        self._listings: dict[Path, dict[str, str]] = {}

    def find(self, path: Path) -> Path | None:
        """The absolute `path` as it is spelt on disk, or None if nothing is there."""
        if os.path.exists(path):  # noqa: PTH110 (Path.exists raises on a name that is too long.)
            return path
        if path.parent == path or (folder := self.find(path.parent)) is None:
            return None
        name = self.listing(folder).get(fold(path.name))
        return folder / name if name else None

    def listing(self, folder: Path) -> dict[str, str]:
        """The names in a folder, each under itself and under its folded form."""
        if folder not in self._listings:
            _, folders, files = next(os.walk(folder), ("", [], []))
            names = folders + files
            self._listings[folder] = {fold(x): x for x in names} | {x: x for x in names}
        return self._listings[folder]


def locate(
    label_file: Path, names: Sequence[str], roots: Iterable[Path] = (), resolve: bool = True
) -> list[str]:
    """The paths of the pictures that a label file names; where they should be, if missing.

    `roots` are further folders to look in. `resolve` follows the links in the folders found.
    """
    by_folder: dict[str, dict[str, str]] = defaultdict(dict)
    for written in dict.fromkeys(names):
        folder, name = split_name(written)
        by_folder[folder][written] = name
    finder = Finder()
    roots = list(dict.fromkeys(filter(None, map(finder.find, [*_roots(label_file), *roots]))))
    paths = {}
    for folder, files in by_folder.items():
        parts = [part for part in folder.split("/") if part]
        # Folders written on another machine match by their last parts. The very last may differ
        # only if it is the only one, or frames of different videos would be taken for each other.
        tails = [parts[start:] for start in range(len(parts) + (len(by_folder) == 1 or not parts))]
        candidates = chain(
            [Path(folder)] * Path(folder).is_absolute(),
            (root.joinpath(*tail) for tail in tails for root in roots),
        )
        wanted = set(map(fold, files.values()))
        found = filter(None, map(finder.find, candidates))
        home = next((x for x in found if not finder.listing(x).keys().isdisjoint(wanted)), None)
        listing = finder.listing(home) if home else {}
        home = home or label_file.absolute().parent / folder
        prefix = f"{os.path.realpath(home) if resolve else os.path.normpath(home)}{os.sep}"
        for written, name in files.items():
            paths[written] = prefix + (listing.get(name) or listing.get(fold(name), name))
    return [paths[written] for written in names]


def _roots(label_file: Path) -> Iterator[Path]:
    """The folders that pictures' names may start from, the likeliest first."""
    stem = label_file.stem
    subsets = [stem, stem.removeprefix("person_keypoints_"), re.split(r"[_.-]", stem)[-1]]
    inside = [form.format(x) for x in subsets for form in ("images/{}", "{}/images", "{}")]
    # Pictures may lie beside a link to the labels, or beside what it leads to.
    beside = Path(os.path.normpath(label_file.absolute().parent))
    for folder in beside, label_file.parent.resolve(), label_file.resolve().parent:
        yield from (base / x for base in (folder, folder.parent) for x in (*inside, "images", ""))
        if folder.parent.name == "labeled-data":
            yield folder.parent.parent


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
