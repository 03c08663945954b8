"""Lists the images and videos to read, and gives each a name of its own for its outputs."""

import itertools
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from keras_partcrf.errors import InputError
from keras_partcrf.io.images import ImageError, open_image
from keras_partcrf.io.names import fold

OUTPUT_MARK = ".pose"
# Kinds that cannot be read are listed too, so that they are reported and not passed over.
_IMAGE_ENDING = re.compile(
    r"\.(jpe?g|jpe|jfif|mpo|a?png|bmp|dib|gif|webp|avif|tiff?|p[bgpn]m|jp2|j2k"
    r"|hei[cf]|jxl|tga|exr|psd|dng|cr[23]|nef|arw|orf|raf|rw2|dcm)"
)
_VIDEO_ENDING = re.compile(
    r"\.(mp4|m[124]v|mov|qt|avi|mkv|webm|mpe?g|wmv|asf|flv|f4v|3g[p2]|ogv|m2?ts|ts|m2t|vob|mxf"
    r"|dv|h?26[45]|hevc|mjpe?g|mj2|y4m|ivf|nut|divx|rm|rmvb|seq|cine)"
)
# For files with no ending, or an unknown one.
_IMAGE_START = re.compile(
    rb"\xff\xd8\xff|\x89PNG|GIF8|RIFF....WEBP|II\*\0|MM\0\*|....ftypavif", re.S
)
_VIDEO_START = re.compile(rb"....ftyp(?!M4[AB])|RIFF....AVI |\x1aE\xdf\xa3", re.S)
_MAY_BE_ANIMATED = {"GIF", "PNG", "WEBP", "AVIF"}


@dataclass(frozen=True)
class Source:
    """An input file.

    Attributes:
        path: Where it is.
        is_video: Whether it has frames. An animated image does.
        pages: More than 1 for a TIFF stack.
        name: What its outputs' paths start with, within the folder of results.
    """

    path: Path
    is_video: bool
    pages: int
    name: str

    def output(self, out: Path, ending: str) -> Path:
        return out / f"{self.name}{OUTPUT_MARK}{ending}"

    def overlay(self, out: Path) -> Path:
        return self.output(out, ".mp4" if self.is_video else ".jpg")

    @property
    def coco_id(self) -> int | None:
        """The number in a name such as COCO's: 785 for 000000000785.jpg."""
        number = re.fullmatch(r"(?:COCO_\w+_)?([0-9]+)", self.path.stem)
        return int(number[1]) if number else None


def find_sources(inputs: Sequence[Path]) -> list[Source]:
    """The named files, and the images and videos under the named folders, each once."""
    sources: dict[str, Source] = {}
    taken: set[str] = set()
    repeats: dict[str, Iterator[int]] = defaultdict(lambda: itertools.count(1))
    for given in inputs:
        if not given.exists():
            raise InputError(f"{given}: there is no such file or folder")
        is_folder = given.is_dir()
        # A file that is named outright may be in any container, so FFmpeg gets to try it.
        kinds = _media_under(given) if is_folder else {given: _kind(given) or "video"}
        if not kinds:
            raise InputError(f"{given} holds no images or videos")
        for path, kind in kinds.items():
            if (real := os.path.realpath(path)) in sources:
                continue
            stem = path.relative_to(given if is_folder else path.parent).with_suffix("")
            names = (f"{stem}-{n}" if n > 1 else str(stem) for n in repeats[fold(str(stem))])
            name = next(name for name in names if fold(name) not in taken)
            taken.add(fold(name))
            animated, pages = (True, 1) if kind == "video" else _frames_within(path)
            sources[real] = Source(path, animated, pages, name)
    return list(sources.values())


def require_free(outputs: Iterable[Path], inputs: Iterable[Path], overwrite: bool) -> None:
    """Refuses to replace an input, or anything else unless asked to."""
    kept = {_identity(path) for path in inputs if path.exists()}
    for path in filter(Path.exists, outputs):
        if _identity(path) in kept:
            raise InputError(f"{path} is both an input and an output. Choose another --out")
        if not overwrite:
            raise InputError(f"{path} exists. Choose another --out, or pass --overwrite")


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino


def _media_under(top: Path) -> dict[Path, str]:
    def refuse(error: OSError) -> None:
        raise InputError(f"{error.filename} cannot be read ({error.strerror})")

    paths, seen = [], set()
    for parent, folders, names in os.walk(top, onerror=refuse, followlinks=True):
        # A link may lead back to a folder above it.
        again = (identity := _identity(Path(parent))) in seen
        seen.add(identity)
        folders[:] = sorted(name for name in folders if not (again or name.startswith(".")))
        paths += [Path(parent, name) for name in names if not (again or name.startswith("."))]
    kinds = {path: _kind(path) for path in sorted(paths) if not path.stem.endswith(OUTPUT_MARK)}
    return {path: kind for path, kind in kinds.items() if kind}


def _kind(path: Path) -> str | None:
    if _IMAGE_ENDING.fullmatch(path.suffix.lower()):
        return "image"
    if _VIDEO_ENDING.fullmatch(path.suffix.lower()):
        return "video"
    start = b""
    if path.is_file():
        with suppress(OSError), path.open("rb") as file:
            start = file.read(16)
    return "image" if _IMAGE_START.match(start) else "video" if _VIDEO_START.match(start) else None


def _frames_within(path: Path) -> tuple[bool, int]:
    """Whether an image is animated, and its number of pages. Its faults are reported later."""
    if path.suffix.lower() not in (".jpg", ".jpeg"):
        with suppress(ImageError), open_image(path) as image:
            if image.format in _MAY_BE_ANIMATED:
                return getattr(image, "is_animated", False), 1
            if image.format == "TIFF":
                return False, getattr(image, "n_frames", 1)
    return False, 1
