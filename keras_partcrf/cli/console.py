"""Progress and faults, on standard error."""

import sys
from collections.abc import Iterable
from typing import TypeVar

Item = TypeVar("Item")


class Console:
    """Prints notes and faults without tearing a progress bar, and counts the faults."""

    def __init__(self) -> None:
        self.faults = 0
        self._has_bars = False

    def progress(self, items: Iterable[Item], total: int, unit: str) -> Iterable[Item]:
        if total == 1 or not sys.stderr.isatty():
            return items
        from tqdm import tqdm  # Slow to import, and one photo does without it.

        self._has_bars = True
        return tqdm(items, total=total, unit=f" {unit}", leave=False)

    def note(self, line: str) -> None:
        if self._has_bars:
            from tqdm import tqdm

            tqdm.write(line, sys.stderr)
        else:
            print(line, file=sys.stderr)

    def fault(self, cause: object) -> None:
        self.faults += 1
        self.note(f"partcrf: {cause}")


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"
