"""Stands a PNG in for each image that TensorFlow would refuse, or decode unlike `read_image`."""

import hashlib
import os
from collections.abc import Iterable
from pathlib import Path

from PIL import Image

from keras_partcrf.io.cache import cache_folder
from keras_partcrf.io.files import written_whole
from keras_partcrf.io.images import JPEG_START, StrPath, open_image, quiet_pillow, read_image

_JPEG_END = b"\xff\xd9"
_WEBP_ANIMATED = 0x02
_PLAIN_BMP = {"L", "BGR", "BGRX", "BGRA"}


def decodable_paths(paths: Iterable[StrPath]) -> list[str]:
    """Each path itself if TensorFlow decodes it rightly, or else an upright PNG in the cache."""
    names = [os.fspath(path) for path in paths]
    with quiet_pillow():
        chosen = {
            name: name if _is_decodable(name) else str(png_copy(name, cache_folder() / "images"))
            for name in dict.fromkeys(names)
        }
    return [chosen[name] for name in names]


def _is_decodable(path: str) -> bool:
    try:
        with open(path, "rb", buffering=0) as file:  # noqa: PTH123
            head = file.read(32).ljust(32, b"\0")
            file.seek(-2, os.SEEK_END)
            tail = file.read()
    except OSError:
        return False  # Converting it names the fault.
    if head.startswith(JPEG_START):
        return tail == _JPEG_END or _ends_before_a_trailer(path)
    if head.startswith(b"\x89PNG"):
        return head[24] <= 8  # Bits a sample.
    if head.startswith(b"RIFF") and head[8:12] == b"WEBP":
        return not (head[12:16] == b"VP8X" and head[20] & _WEBP_ANIMATED)
    return head.startswith(b"BM") and _is_plain_bmp(path)


def _ends_before_a_trailer(jpeg: str) -> bool:
    """Phones append data of their own. The search starts past the header, and its thumbnail."""
    with open_image(jpeg) as image:
        return image.fp is not None and _JPEG_END in image.fp.read()


def _is_plain_bmp(path: str) -> bool:
    with open_image(path) as image:
        codec, _, offset, arguments = image.tile[0]
        if codec != "raw" or not isinstance(arguments, tuple):
            return False
        layout, stride, _ = arguments
        whole_bytes = stride == (image.width * len(layout) + 3) // 4 * 4
        nothing_after = offset + stride * image.height == Path(path).stat().st_size
        return layout in _PLAIN_BMP and whole_bytes and nothing_after and offset >= 54


def png_copy(path: StrPath, folder: Path, ending: str = ".png") -> Path:
    """An image's upright pixels as a PNG in `folder`, named after its content and made once."""
    with open_image(path), Path(path).open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    copy = folder / f"{digest[:32]}{ending}"
    if not copy.exists():
        with written_whole(copy) as draft:
            Image.fromarray(read_image(path)).save(draft, compress_level=1)
    return copy
