"""Lists the pictures and videos to read, and gives each an overlay file of its own."""

import itertools
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from keras_partcrf.data.readers.picture_files import fold
from keras_partcrf.errors import InputError

_VIDEOS = {".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".wmv"}
# The last kinds cannot be read. They are listed so that they are reported, not passed over.
_PICTURES = {".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".gif", ".webp"}
_PICTURES |= {".heic", ".avif", ".tif", ".tiff"}
_OVERLAY_MARK = ".pose"


@dataclass(frozen=True)
class Source:
    path: Path
    overlay: Path

    @property
    def is_video(self) -> bool:
        return self.path.suffix.lower() in _VIDEOS

    @property
    def coco_id(self) -> int | None:
        """The number in a name such as COCO's: 785 for 000000000785.jpg."""
        number = re.fullmatch(r"(?:COCO_\w+_)?([0-9]+)", self.path.stem)
        return int(number[1]) if number else None


def find_sources(inputs: Sequence[Path], out: Path) -> list[Source]:
    """The named files, and the pictures and videos under the named folders, each once."""
    sources: dict[Path, Source] = {}
    taken: set[str] = set()
    repeats: dict[str, Iterator[int]] = defaultdict(lambda: itertools.count(1))
    for given in inputs:
        if not given.exists():
            raise InputError(f"{given}: there is no such file or folder")
        files = _media_under(given) if given.is_dir() else [given]
        if not files:
            raise InputError(f"{given} holds no pictures or videos")
        for path in files:
            if path.resolve() in sources:
                continue
            stem = path.relative_to(given if given.is_dir() else path.parent).with_suffix("")
            names = (f"{stem}-{n}" if n > 1 else str(stem) for n in repeats[fold(str(stem))])
            name = next(name for name in names if fold(name) not in taken)
            taken.add(fold(name))
            ending = ".mp4" if path.suffix.lower() in _VIDEOS else ".jpg"
            sources[path.resolve()] = Source(path, out / f"{name}{_OVERLAY_MARK}{ending}")
    return list(sources.values())


def _media_under(folder: Path) -> list[Path]:
    found = []
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith(".")]
        found += [Path(parent, name) for name in names if not name.startswith(".")]
    media = _PICTURES | _VIDEOS
    return sorted(
        path
        for path in found
        if path.suffix.lower() in media and not path.stem.endswith(_OVERLAY_MARK)
    )


def require_free(outputs: Iterable[Path], sources: Sequence[Source], overwrite: bool) -> None:
    """Refuses to replace an input, or anything else unless asked to."""
    inputs = {source.path.resolve() for source in sources}
    for path in filter(Path.exists, outputs):
        if path.resolve() in inputs:
            raise InputError(f"{path} is both an input and an output. Choose another --out")
        if not overwrite:
            raise InputError(f"{path} exists. Choose another --out, or pass --overwrite")
