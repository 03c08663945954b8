"""Writes poses to JSON or CSV as they come, so that memory stays flat."""

import csv
import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, TextIO

from keras_partcrf.io.files import written_whole

Record = dict[str, Any]
"""One COCO result, with `file_name`, and `frame` for video."""


def write_results(records: Iterable[Record], joints: Sequence[str], path: Path) -> int:
    """Writes the kind of file that `path` ends in, and returns the number of poses."""
    with (
        written_whole(path) as draft,
        draft.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file,
    ):
        return (
            _csv(records, joints, file) if path.suffix == ".csv" else _json(records, joints, file)
        )


def _json(records: Iterable[Record], joints: Sequence[str], file: TextIO) -> int:
    count = 0
    file.write("[")
    for count, record in enumerate(records, 1):
        # COCO results have no header, so the first pose names the joints.
        named = record | {"joints": joints} if count == 1 else record
        file.write(f"{',' * (count > 1)}\n{json.dumps(named)}")
    file.write("\n]\n")
    return count


def _csv(records: Iterable[Record], joints: Sequence[str], file: TextIO) -> int:
    writer, count = csv.writer(file), 0
    columns = [_as_text(f"{joint}_{field}") for joint in joints for field in ("x", "y", "score")]
    writer.writerow(["file_name", "frame", "score", *columns])
    for record in records:
        name = _as_text(record["file_name"])
        writer.writerow([name, record.get("frame"), record["score"], *record["keypoints"]])
        count += 1
    return count


def _as_text(cell: str) -> str:
    """Keeps a spreadsheet from taking a name for a formula."""
    return f"'{cell}" if cell.startswith(("=", "+", "-", "@", "\t", "\r")) else cell
