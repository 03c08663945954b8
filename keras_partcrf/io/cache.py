"""The folder for files that can be made again."""

import os
from pathlib import Path


def cache_folder() -> Path:
    """This user's own cache: `keras_partcrf` under $XDG_CACHE_HOME, or else under ~/.cache."""
    base = Path(os.environ.get("XDG_CACHE_HOME", ""))
    folder = (base if base.is_absolute() else Path.home() / ".cache") / "keras_partcrf"
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    if folder.stat().st_uid != os.getuid():
        raise PermissionError(f"{folder} is another user's. Set XDG_CACHE_HOME to one of yours")
    if folder.stat().st_mode & 0o077:
        folder.chmod(0o700)
    return folder
