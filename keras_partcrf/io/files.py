"""Writes files so that a crash, a full disk or a second run never leaves half of one."""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from keras_partcrf.errors import InputError

_DRAFT_MARK = ".draft-"


@contextmanager
def written_whole(path: Path) -> Iterator[Path]:
    """Gives a scratch path for a file or a folder, which becomes `path` once the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = Path(tempfile.mkdtemp(prefix=f".{path.name[:40]}{_DRAFT_MARK}", dir=path.parent))
    try:
        with _locked(scratch):
            draft = scratch / path.name
            yield draft
            if draft.is_file():
                with draft.open("rb+") as file:
                    os.fsync(file.fileno())
            draft.replace(path)
    finally:
        shutil.rmtree(scratch)


def remove_drafts(path: Path) -> None:
    """Deletes what killed writers left beside `path`. A living writer's draft stays."""
    for scratch in path.parent.glob(f".*{_DRAFT_MARK}*"):
        with suppress(OSError), _locked(scratch) as abandoned:
            if abandoned:
                shutil.rmtree(scratch)


@contextmanager
def claimed(folder: Path) -> Iterator[None]:
    """Makes a folder, and keeps other runs out of it until the block or the process ends."""
    folder.mkdir(parents=True, exist_ok=True)
    with _locked(folder) as ours:
        if not ours:
            raise InputError(f"Another run is writing to {folder}. Choose another --out")
        yield


@contextmanager
def _locked(folder: Path) -> Iterator[bool]:
    """Gives False if somebody else holds the lock."""
    descriptor, ours = os.open(folder, os.O_RDONLY), True
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            ours = not isinstance(error, BlockingIOError)  # Some file systems have no locks.
        yield ours
    finally:
        os.close(descriptor)
