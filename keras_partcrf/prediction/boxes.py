"""Reads people's boxes from COCO detections or annotations, and matches them to pictures."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from keras_partcrf.data.readers.files import read_json, reading
from keras_partcrf.data.readers.picture_names import match_names
from keras_partcrf.errors import InputError
from keras_partcrf.io.boxes import as_boxes
from keras_partcrf.prediction.sources import Source

_COCO_PERSON = 1


@dataclass
class PictureBoxes:
    """One picture's boxes, with the ids that the results must repeat."""

    image_id: Any = None
    boxes: list[np.ndarray] = field(default_factory=list)
    category_ids: list[Any] = field(default_factory=list)
    scores: list[float] = field(default_factory=list)


def read_boxes(path: Path, sources: Sequence[Source]) -> dict[Path, PictureBoxes]:
    """Each source's boxes. An entry names its picture by `file_name`, or by `image_id`."""
    if videos := [source.path for source in sources if source.is_video]:
        raise InputError(f"{videos[0]}: boxes are for pictures. In video the person is followed")
    entries, file_names, kinds = _entries(path)
    ids = [_key(entry.get("image_id")) for entry in entries]
    names = [
        str(x.get("file_name") or file_names.get(key, ""))
        for x, key in zip(entries, ids, strict=True)
    ]
    # Whole paths let the folders in a name tell namesakes apart, wherever the command is run.
    whole_paths = {os.path.abspath(source.path): str(source.path) for source in sources}  # noqa: PTH100
    matches = match_names(set(filter(None, names)), whole_paths)
    by_name = {name: whole_paths[match] for name, match in matches.items()}
    by_id = _by_id(path, sources, {key for key, name in zip(ids, names, strict=True) if not name})
    found = {source.path: PictureBoxes() for source in sources}
    for number, (entry, key, name) in enumerate(zip(entries, ids, names, strict=True), 1):
        picture = by_name.get(name) if name else by_id.get(key)
        if picture and entry.get("category_id") in kinds and not entry.get("iscrowd"):
            own = found[Path(picture)]
            own.image_id = entry.get("image_id")
            own.boxes.append(as_boxes([entry.get("bbox")], f"{path}, entry {number}: `bbox`")[0])
            own.category_ids.append(entry.get("category_id", _COCO_PERSON))
            own.scores.append(_score(entry, f"{path}, entry {number}"))
    if entries and not any(picture.boxes for picture in found.values()):
        raise InputError(f"{path}: no box has the `file_name` or `image_id` of any of the pictures")
    return found


def _key(image_id: Any) -> str:
    """An id as text. Tables saved as JSON often turn 785 into 785.0."""
    return str(int(image_id) if isinstance(image_id, float) and image_id.is_integer() else image_id)


def _score(entry: dict[str, Any], place: str) -> float:
    score = entry.get("score", 1)
    if not isinstance(score, int | float) or not 0 <= score < float("inf"):
        raise InputError(f"{place}: `score` must be a number from 0 up. Received: {score!r}")
    return score


def _entries(path: Path) -> tuple[list[Any], dict[str, str], list[Any]]:
    """The entries, the file name of each image id, and the categories that have poses."""
    with reading(path):
        content = read_json(path)
    try:
        whole = content if isinstance(content, dict) else {"annotations": content}
        entries = whole["annotations"]
        file_names = {_key(image["id"]): image["file_name"] for image in whole.get("images", [])}
        categories = whole.get("categories", [])
        kinds = [
            x["id"]
            for x in categories
            if x.get("keypoints") or str(x.get("name")).strip().casefold() == "person"
        ]
        used = list({entry.get("category_id") for entry in entries})
    except (KeyError, TypeError, AttributeError):
        raise InputError(f"{path} is neither a list of COCO detections nor COCO labels") from None
    if not kinds and len(used) > 1 and (categories or _COCO_PERSON not in used or 0 in used):
        raise InputError(f"{path} has several categories, and does not say which one is people")
    return entries, file_names, kinds or (used if len(used) == 1 else [_COCO_PERSON])


def _by_id(path: Path, sources: Sequence[Source], ids: set[str]) -> dict[str, str]:
    """Pictures named after their ids, as COCO's are: 785 is 000000000785.jpg."""
    pictures: dict[str, str] = {}
    for source in sources:
        for key in ids & {source.path.stem, str(source.coco_id)} - {"None"}:
            if pictures.setdefault(key, str(source.path)) != str(source.path):
                raise InputError(f"{path}: id {key} could be {pictures[key]} or {source.path}")
    return pictures
