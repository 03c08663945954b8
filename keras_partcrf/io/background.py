"""Moves reading and writing to threads of their own, so that they overlap the network."""

from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager
from typing import Any, TypeVar

Item = TypeVar("Item")


def read_ahead(items: Generator[Item, None, None], depth: int) -> Generator[Item, None, None]:
    """The same items, made on another thread up to `depth` ahead of their use."""
    end: Any = object()
    with closing(items), _worker() as worker:
        pending = deque(worker.submit(next, items, end) for _ in range(depth))
        while (item := pending.popleft().result()) is not end:
            pending.append(worker.submit(next, items, end))
            yield item


@contextmanager
def work_behind(depth: int) -> Iterator[Callable[..., None]]:
    """Gives `submit(function, *arguments)`, whose calls run in order on another thread.

    It waits while `depth` calls are unfinished. A call's error is raised by a later `submit`, or
    at the end of the block.
    """
    pending: deque[Future[Any]] = deque()

    def submit(function: Callable[..., Any], *arguments: Any) -> None:
        if len(pending) >= depth:
            pending.popleft().result()
        pending.append(worker.submit(function, *arguments))

    with _worker() as worker:
        yield submit
        for call in pending:
            call.result()


@contextmanager
def _worker() -> Iterator[ThreadPoolExecutor]:
    worker = ThreadPoolExecutor(1)
    try:
        yield worker
    finally:
        worker.shutdown(cancel_futures=True)
