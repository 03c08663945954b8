"""A model's LiteRT file: the flatbuffer, followed by a zip archive that describes it.

LiteRT's own metadata tools append their files in the same way, so any LiteRT runtime opens it.
"""

import hashlib
import json
import zipfile
from pathlib import Path

from keras_partcrf.io.files import written_whole
from keras_partcrf.spec import PoseSpec

POSE, FAST_POSE, FIND = "pose", "fast_pose", "find"
"""Signatures. Each pose signature has a twin, which `decoder` names."""

_DESCRIPTION = "partcrf.json"
_VERSION = 1


def decoder(signature: str) -> str:
    return f"{signature}_decode"


def write(path: Path, flatbuffer: bytes, specs: dict[str, PoseSpec], source: Path | None) -> None:
    """`specs` has one for each pose signature. `source` is the `.keras` file that was converted."""
    description = {
        "source": source and fingerprint(source),
        "specs": {name: spec.get_config() for name, spec in specs.items()},
    }
    with written_whole(path) as draft:
        draft.write_bytes(flatbuffer)
        with zipfile.ZipFile(draft, "a") as archive:
            archive.writestr(_DESCRIPTION, json.dumps(description))


def specs(path: Path) -> dict[str, PoseSpec]:
    return {name: PoseSpec.from_config(x) for name, x in _description(path)["specs"].items()}


def beside(source: Path) -> Path | None:
    """The LiteRT file next to a `.keras` file, if it was made from that very file."""
    path = source.with_suffix(".tflite")
    try:
        return path if _description(path)["source"] == fingerprint(source) else None
    except (OSError, zipfile.BadZipFile, KeyError, ValueError):
        return None


def fingerprint(source: Path) -> str:
    """Changes with any part of a `.keras` file, and takes reading only its table of contents."""
    with zipfile.ZipFile(source) as archive:
        members = [(x.filename, x.CRC, x.file_size) for x in archive.infolist()]
    return hashlib.sha256(repr((_VERSION, members)).encode()).hexdigest()[:32]


def _description(path: Path) -> dict:
    with zipfile.ZipFile(path) as archive:
        return json.loads(archive.read(_DESCRIPTION))
