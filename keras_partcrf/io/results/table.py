"""A plain CSV file, with a row for each pose."""

import csv
from collections.abc import Sequence
from pathlib import Path

from keras_partcrf.io.results.coco import coco_entries
from keras_partcrf.io.results.store import Results, Section
from keras_partcrf.io.results.text import as_text, open_text


def write_table(path: Path, results: Results, sections: Sequence[Section]) -> None:
    joints = [
        as_text(f"{x}_{part}") for x in results.skeleton.joints for part in ("x", "y", "score")
    ]
    with open_text(path) as file:
        writer = csv.writer(file)
        writer.writerow(["file_name", "frame", "score", *joints, "time", "track_id"])
        for entry in coco_entries(results, sections):
            start = as_text(entry["file_name"]), entry.get("frame"), entry["score"]
            writer.writerow([*start, *entry["keypoints"], entry.get("time"), entry.get("track_id")])
