"""DeepLabCut's CSV of predictions: a row for each frame, and columns for each individual."""

import csv
import itertools
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from keras_partcrf.io.results.store import Results, Section
from keras_partcrf.io.results.text import as_text, open_text, rounded_triples

_SCORER = "partcrf"
_COORDINATES = ("x", "y", "likelihood")


def write_deeplabcut(
    path: Path, results: Results, sections: Sequence[Section], least_individuals: int = 1
) -> None:
    """Rows are named by a video's frame numbers, or by images' paths. Absent poses are blank."""
    individuals = max([least_individuals, *(section.individuals for section in sections)])
    width = len(results.skeleton.joints) * len(_COORDINATES)
    with open_text(path) as file:
        writer = csv.writer(file)
        writer.writerows(_header(results.skeleton.joints, individuals))
        for section in sections:
            for frame, rows in _every_frame(results.rows(section), section.frame_count):
                cells: list[Any] = [None] * (individuals * width)
                for row in rows:
                    triples = rounded_triples(section.stored_points(row["points"]))
                    cells[row["track"] * width : (row["track"] + 1) * width] = triples
                name = frame if section.source.is_video else as_text(section.source.path.as_posix())
                writer.writerow([name, *cells])


def _header(joints: Sequence[str], individuals: int) -> list[list[str]]:
    levels = {
        "scorer": [_SCORER],
        "individuals": [f"track_{index}" for index in range(individuals)],
        "bodyparts": list(map(as_text, joints)),
        "coords": list(_COORDINATES),
    }
    if individuals == 1:
        del levels["individuals"]
    return list(map(list, zip(levels, *itertools.product(*levels.values()), strict=True)))


def _every_frame(rows: Iterable[np.void], count: int) -> Iterator[tuple[int, Iterable[np.void]]]:
    done = 0
    for frame, own in itertools.groupby(rows, lambda row: int(row["frame"])):
        yield from ((empty, ()) for empty in range(done, frame))
        yield frame, own
        done = frame + 1
    yield from ((empty, ()) for empty in range(done, count))
