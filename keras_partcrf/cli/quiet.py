"""Keeps TensorFlow's native logging off the terminal."""

import contextlib
import faulthandler
import os
import sys
from collections.abc import Iterator
from pathlib import Path

_STDERR = 2


@contextlib.contextmanager
def native_logs_hidden() -> Iterator[None]:
    """Sends what C++ writes to standard error nowhere, while Python's messages still show.

    TensorFlow logs its start-up before it reads any setting, so nothing short of this hides it.
    Setting PARTCRF_NATIVE_LOGS=1 brings the logs back.
    """
    if os.environ.get("PARTCRF_NATIVE_LOGS") == "1" or sys.stderr is not sys.__stderr__:
        yield
        return
    with (
        os.fdopen(os.dup(_STDERR), "w", buffering=1, errors="backslashreplace") as terminal,
        Path(os.devnull).open("w") as nowhere,
        contextlib.redirect_stderr(terminal),
    ):
        os.dup2(nowhere.fileno(), _STDERR)
        # A crash in native code must not pass in silence.
        faulthandler.enable(terminal, all_threads=False)
        try:
            yield
        finally:
            faulthandler.disable()
            os.dup2(terminal.fileno(), _STDERR)
