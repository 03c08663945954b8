"""What the formats that are text share."""

from pathlib import Path
from typing import TextIO

import numpy as np


def open_text(path: Path) -> TextIO:
    # A file's name need not be valid Unicode.
    return path.open("w", encoding="utf-8", errors="backslashreplace", newline="")


def rounded_triples(points: np.ndarray) -> list[float]:
    """[J, 3] as a flat list, to a hundredth of a pixel and a thousandth of a score."""
    units = np.array([100.0, 100.0, 1000.0])
    return (np.rint(points * units) / units).ravel().tolist()


def as_text(cell: str) -> str:
    """Keeps a spreadsheet from taking a name for a formula."""
    return f"'{cell}" if cell.startswith(("=", "+", "-", "@", "\t", "\r")) else cell
