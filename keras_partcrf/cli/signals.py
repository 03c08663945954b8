"""Lets a command end in good order when it is told to stop."""

import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

_REQUESTS = (signal.SIGTERM, signal.SIGHUP)


class Terminated(KeyboardInterrupt):
    """SIGTERM or SIGHUP, raised so that whatever tidies up after Ctrl-C does so for them too."""

    def __init__(self, number: int) -> None:
        super().__init__()
        self.number = number


@contextmanager
def termination_raised() -> Iterator[None]:
    def terminate(number: int, _: Any) -> None:
        raise Terminated(number)

    with _handled(_REQUESTS, terminate):
        yield


@contextmanager
def signals_deferred() -> Iterator[None]:
    """Puts off Ctrl-C and termination until the block has ended."""
    received = []
    with _handled((signal.SIGINT, *_REQUESTS), lambda number, _: received.append(number)):
        yield
    if received:
        signal.raise_signal(received[0])


@contextmanager
def _handled(numbers: Sequence[int], handler: Callable[[int, Any], None]) -> Iterator[None]:
    # Only the main thread may set handlers. A signal that is ignored, as under nohup, stays so.
    allowed = threading.current_thread() is threading.main_thread()
    heeded = [x for x in numbers if allowed and signal.getsignal(x) not in (signal.SIG_IGN, None)]
    before = {number: signal.signal(number, handler) for number in heeded}
    try:
        yield
    finally:
        for number, previous in before.items():
            signal.signal(number, previous)
