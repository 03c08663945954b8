"""Collects what the readers drop or assume, so that nothing is passed over in silence."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_NAMED = 3
_findings: ContextVar[list[str]] = ContextVar("findings")


@contextmanager
def collecting() -> Iterator[list[str]]:
    """The list that `report` adds to within the block."""
    token = _findings.set([])
    try:
        yield _findings.get()
    finally:
        _findings.reset(token)


def report(finding: str) -> None:
    _findings.get().append(finding)


def report_each(what: str, items: Iterable[object]) -> None:
    """One finding for all the items, if there are any, which names the first few."""
    if names := list(dict.fromkeys(map(str, items))):
        more = f" and {len(names) - _NAMED} more" if len(names) > _NAMED else ""
        report(f"{what}: {', '.join(names[:_NAMED])}{more}")
