"""COCO's list of results, as pycocotools scores it."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from keras_partcrf.io.results.store import Results, Section
from keras_partcrf.io.results.text import open_text, rounded_triples


def write_coco(path: Path, results: Results, sections: Sequence[Section]) -> None:
    with open_text(path) as file:
        file.write("[")
        for index, entry in enumerate(coco_entries(results, sections)):
            # COCO results have no header, so the first pose names the joints.
            named = entry if index else entry | {"joints": results.skeleton.joints}
            file.write(f"{',' * bool(index)}\n{json.dumps(named)}")
        file.write("\n]\n")


def coco_entries(results: Results, sections: Sequence[Section]) -> Iterator[dict[str, Any]]:
    """COCO's fields for each pose, with `file_name`, and where it is in a video."""
    for section in sections:
        for row in results.rows(section):
            entry = {
                "image_id": section.image_id,
                "file_name": section.source.path.as_posix(),
                "category_id": results.categories[row["category"]],
                "keypoints": rounded_triples(row["points"]),
                "score": round(row["score"].item(), 4),
                "bbox": [round(x, 2) for x in row["box"].tolist()],
            }
            if section.source.is_video:
                entry["frame"], entry["time"] = row["frame"].item(), round(row["time"].item(), 6)
                entry["track_id"] = row["track"].item()
            yield entry
