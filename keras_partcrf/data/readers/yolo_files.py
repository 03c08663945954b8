"""The images that a YOLO data set's YAML file names, and the label file of each."""

import os
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from keras_partcrf.data.readers.copies import copies_among
from keras_partcrf.data.readers.files import read_text
from keras_partcrf.data.readers.findings import report, report_each
from keras_partcrf.data.readers.labels import Side
from keras_partcrf.data.readers.picture_files import (
    Finder,
    fold,
    locate,
    split_name,
    unusable_pictures,
)
from keras_partcrf.errors import InputError

_IMAGE_SUFFIXES = re.compile(r"\.(jpe?g|jp2|mpo|png|bmp|gif|webp|avif|tiff?|hei[cf]|dng)", re.I)
_LABEL_LINE = re.compile(rb"\W*\d[\d.]*([ \t]+[-+\d.,eE]+){4}")
_MOST_FILES_TRIED = 2000


class Image(NamedTuple):
    label_file: Path | None
    side: Side


def images_of(path: Path, config: dict[str, Any]) -> dict[str, Image]:
    """Each image's label file, if it has one, and its side."""
    finder, roots = Finder(), _roots(path, str(config.get("path") or ""))
    subsets: dict[Side, dict[str, Path | None]] = {side: {} for side in Side}
    for key, entries in config.items():
        side = Side.named(str(key))
        # CVAT names the key and the list after the task's subset, which can be any word.
        if side or (isinstance(entries, str) and split_name(entries)[1] == f"{key}.txt"):
            for entry in filter(None, entries if isinstance(entries, list) else [entries]):
                subsets[side] |= _subset(path, key, str(entry), roots, finder)
    # Ultralytics insists on `val`, so those who have none name their training images again.
    trained = subsets[Side.TRAIN].keys()
    others = {side: x for side, x in subsets.items() if x and x.keys() != trained}
    subsets = {Side.TRAIN if others else Side.UNSAID: subsets[Side.TRAIN]} | others
    return {x: Image(files[x], side) for side, files in subsets.items() for x in sorted(files)}


def any_label_file(path: Path) -> Path | None:
    """A file of YOLO labels at or below `path`, to tell the user what they have."""
    files = islice(_walk(path), _MOST_FILES_TRIED) if path.is_dir() else [path]
    return next(filter(_is_label_file, files), None)


def _subset(
    path: Path, key: str, entry: str, roots: list[Path], finder: Finder
) -> dict[str, Path | None]:
    # Exporters name every subset, made or not, and a test set's images are often withheld.
    needed = Side.named(key) in (Side.TRAIN, Side.UNSAID)
    if (source := _find(entry, roots, finder, needed)) is None:
        if needed:
            raise InputError(f"`{key}` names {entry}, which was not found")
        report(f"{path}: `{key}` names {entry}, which was not found")
        return {}
    if source.is_dir():
        images = [file for file in _walk(source) if _IMAGE_SUFFIXES.fullmatch(file.suffix)]
        _report_orphans(source, images, finder)
    else:
        images = _listed(source, roots, needed)
    files = {x: next(filter(None, map(finder.find, _label_files(x))), None) for x in images}
    if not any(files.values()):
        report(f"{path}: `{key}` is not used, since {entry} has no image with a label file")
        return {}
    # Without a label file an image shows nobody, which is not true of a labelled one's copy.
    copies = {image for image in copies_among(images) if not files[image]}
    report_each("Taken for copies of images, and not used", sorted(copies))
    files = {image: file for image, file in files.items() if image not in copies}
    report_each("Images with no label file count as empty", (x for x in files if not files[x]))
    homes = {folder: folder.resolve() for folder in {image.parent for image in files}}
    return {str(homes[image.parent] / image.name): file for image, file in files.items()}


def _roots(path: Path, root: str) -> list[Path]:
    """Where `path:` may lead: it is often another machine's, or starts at a `datasets` folder."""
    root = root.replace("\\", "/")
    folder = path.absolute().parent
    bases = [folder / "datasets", folder.parent / "datasets"]
    named = [base / x for x in (root, Path(root).name) for base in (*bases, folder)] if root else []
    return list(dict.fromkeys([folder / root, folder, *named, path.resolve().parent / root]))


def _find(entry: str, roots: list[Path], finder: Finder, trains: bool) -> Path | None:
    """The longest end of `entry` that exists and keeps the part that names the subset."""
    parts = Path(entry.strip().replace("\\", "/")).parts or (".",)
    # A bare `images` holds every subset's images, so it can stand only for an unnamed first one.
    in_subset = len(parts) > 1 and fold(parts[-1]) == "images"
    in_subset = in_subset and (not trains or bool(Side.named(parts[-2])))
    tails = [Path(*parts[start:]) for start in range(len(parts) - in_subset)]
    # Links stay unresolved, since labels/ lies beside the link that is called images/.
    paths = (Path(os.path.normpath(root / tail)) for tail in tails for root in roots)
    return next(filter(None, map(finder.find, paths)), None)


def _listed(source: Path, roots: list[Path], needed: bool) -> list[Path]:
    lines = [x for x in map(str.strip, read_text(source).splitlines()) if x and x[0] != "#"]
    images = list(map(Path, locate(source, lines, roots, resolve=False)))
    missing = dict.fromkeys(image for image in images if not image.is_file())
    if missing and needed:
        raise unusable_pictures([f"{image} is missing ({source.name})" for image in missing])
    report_each(f"{source} lists images that are missing", missing)
    return [image for image in images if image not in missing]


def _walk(folder: Path) -> Iterator[Path]:
    """The files that are not hidden, through links to folders too, each folder once."""
    seen = set()
    for parent, folders, files in os.walk(folder, followlinks=True):
        if (real := os.path.realpath(parent)) in seen:
            folders.clear()
            continue
        seen.add(real)
        # Labels come first, for a caller that stops early.
        folders[:] = sorted((x for x in folders if x[0] != "."), key=lambda x: (x != "labels", x))
        yield from (Path(parent, name) for name in sorted(files) if name[0] != ".")


def _label_files(image: Path) -> Iterator[Path]:
    """Where an image's labels may be, in the order to try."""
    name = f"{image.stem}.txt"
    yield _label_folder(image.parent) / name
    yield image.parent / name
    yield _label_folder(image.parent.resolve()) / name


def _label_folder(folder: Path) -> Path:
    """The folder with `labels` in place of its last `images`."""
    return Path(re.sub(r"(?i)^(.*)/images(?=/|$)", r"\1/labels", folder.as_posix()))


def _report_orphans(source: Path, images: list[Path], finder: Finder) -> None:
    stems = {fold(image.stem) for image in images}
    folder = finder.find(_label_folder(source)) or source
    orphans = [x for x in _walk(folder) if fold(x.stem) not in stems and _is_label_file(x)]
    report_each("Labels are not used", (f"the picture of {x} is missing" for x in orphans))


def _is_label_file(path: Path) -> bool:
    if fold(path.suffix) != ".txt" or not path.is_file():
        return False
    with path.open("rb") as file:
        return bool(_LABEL_LINE.match(file.read(200)))
