"""Writes files so that a crash or a full disk never leaves half of one."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def written_whole(path: Path) -> Iterator[Path]:
    """Gives a scratch path for a file or a folder, which becomes `path` once the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = Path(tempfile.mkdtemp(prefix=_prefix(path), dir=path.parent))
    try:
        draft = scratch / path.name
        yield draft
        if draft.is_file():
            with draft.open("rb+") as file:
                os.fsync(file.fileno())
        draft.replace(path)
    finally:
        shutil.rmtree(scratch)


def remove_drafts(path: Path) -> None:
    """Deletes what a killed writer of `path` left behind."""
    for scratch in path.parent.iterdir():
        if scratch.name.startswith(_prefix(path)):
            shutil.rmtree(scratch)


def _prefix(path: Path) -> str:
    return f".{path.name[:40]}.draft-"
