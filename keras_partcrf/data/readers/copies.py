"""Telling backups and copies from the files that they were made of, by their names."""

import re
from collections.abc import Iterable
from pathlib import Path

from keras_partcrf.data.readers.findings import report_each
from keras_partcrf.io.names import fold

_WORDS = "copy|copia|cópia|copie|kopie|kopia|копия|副本|コピー|backup|bak|old|orig|original"
_MARK = re.compile(
    rf"^(copy|backup) of |^(backup|old)[_-]|[ _.-]+({_WORDS})[ _-]*[\d_-]*$"
    r"| ?\((\d+|[^()]*\b(copy|conflict)[^()]*)\)$|\.sync-conflict-.*|-checkpoint$"
    r"|(?<=.)(windows|linux)$"  # DeepLabCut's backup from before it converted a file's paths.
)
_VERSION = re.compile(r"(.*)\.v(\d+)((\.pkg)?\.slp)")  # What SLEAP's "Save As" proposes.


def without_copies(paths: Iterable[Path], keep: Iterable[Path] = ()) -> list[Path]:
    """The files or folders that are no copy, backup or earlier version of another among them."""
    paths = sorted(paths)
    copies = (copies_among(paths) | _earlier_versions(paths)).difference(keep)
    report_each("Taken for copies or backups, and not read", sorted(copies))
    return [path for path in paths if path not in copies]


def copies_among(paths: Iterable[Path]) -> set[Path]:
    """Those named after another one in their folder, such as `labels - Copy.json`."""
    keys = {path: (path.parent, fold(path.stem)) for path in paths}
    present = set(keys.values())
    copies = set()
    for path, (folder, stem) in keys.items():
        while (shorter := _MARK.sub("", stem, count=1)) != stem:
            stem = shorter
            if (folder, stem) in present:
                copies.add(path)
    return copies


def _earlier_versions(paths: list[Path]) -> set[Path]:
    found = [(int(x[2]), path, x) for path in paths if (x := _VERSION.fullmatch(fold(path.name)))]
    latest = {(path.parent, x[1], x[3]): path for _, path, x in sorted(found, key=lambda x: x[:2])}
    return {path for _, path, _ in found}.difference(latest.values())
