"""Reads boxes from COCO detections or annotations, and matches them to images and frames."""

import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from keras_partcrf.data.readers.files import read_json, reading
from keras_partcrf.errors import InputError
from keras_partcrf.io.boxes import as_boxes
from keras_partcrf.io.names import fold
from keras_partcrf.io.results.store import COCO_PERSON
from keras_partcrf.io.sources import Source

_LARGEST_FRACTION = 1.5  # A detector's box may reach a little past the image's edge.


class GivenBox(NamedTuple):
    """A box, with what the results must repeat."""

    box: np.ndarray
    score: float
    category_id: Any


@dataclass
class BoxFile:
    """What a file of boxes holds for the sources at hand.

    Attributes:
        boxes: Each source's boxes by frame number. An image's are under 0.
        image_ids: The ids that the file gives its sources.
        unmatched: A few words on each entry that is for none of the sources.
        other_kinds: How many entries are crowds, or of categories that have no pose.
    """

    boxes: dict[Source, dict[int, list[GivenBox]]] = field(default_factory=dict)
    image_ids: dict[Source, Any] = field(default_factory=dict)
    unmatched: list[str] = field(default_factory=list)
    other_kinds: int = 0


def read_box_file(path: Path, sources: Sequence[Source]) -> BoxFile:
    """An entry names its file by `file_name` or `image_id`, and a video's frame by `frame`."""
    entries, file_names, kinds = _entries(path)
    ids = [_key(entry.get("image_id")) for entry in entries]
    names = [
        str(x.get("file_name") or file_names.get(key, ""))
        for x, key in zip(entries, ids, strict=True)
    ]
    by_name = _by_name(path, sources, set(filter(None, names)))
    by_id = _by_id(path, sources, {key for key, name in zip(ids, names, strict=True) if not name})
    found = BoxFile()
    for number, (entry, key, name) in enumerate(zip(entries, ids, names, strict=True), 1):
        place = f"{path}, entry {number}"
        source = by_name.get(name) if name else by_id.get(key)
        if len(sources) == 1 and not name and _names_no_file(key, sources[0]):
            source = sources[0]
        if entry.get("category_id") not in kinds or entry.get("iscrowd"):
            found.other_kinds += 1
        elif source is None:
            found.unmatched.append(f"entry {number}, for {name or f'image_id {key}'}")
        else:
            if key != "None" and (name or not source.is_video):
                found.image_ids[source] = entry["image_id"]
            frame = _frame(entry, place) if source.is_video else 0
            frames = found.boxes.setdefault(source, {})
            frames.setdefault(frame, []).append(_given_box(entry, place))
    if found.unmatched and not found.boxes:
        raise InputError(
            f"{path}: no box has the `file_name` or `image_id` of any input. "
            f"The first is {found.unmatched[0]}"
        )
    return found


def _key(image_id: Any) -> str:
    """An id as text. Tables saved as JSON often turn 785 into 785.0."""
    return str(int(image_id) if isinstance(image_id, float) and image_id.is_integer() else image_id)


def _names_no_file(key: str, source: Source) -> bool:
    """Detectors number a video's frames by `image_id`, unless videos are named by number."""
    return key == "None" or (source.is_video and key.isdecimal() and source.coco_id is None)


def _given_box(entry: dict[str, Any], place: str) -> GivenBox:
    (box,) = as_boxes([entry.get("bbox")], f"{place}: `bbox`")
    if np.abs(box).max() < _LARGEST_FRACTION:
        raise InputError(
            f"{place}: `bbox` must be in pixels, not fractions of the image. "
            f"Received: {entry['bbox']}"
        )
    score = entry.get("score", 1)
    if not isinstance(score, int | float) or not 0 <= score < 1e30:
        raise InputError(f"{place}: `score` must be a number from 0 up. Received: {score!r}")
    return GivenBox(box, score, entry.get("category_id", COCO_PERSON))


def _frame(entry: dict[str, Any], place: str) -> int:
    if not (frame := _key(entry.get("frame"))).isdecimal():
        raise InputError(
            f"{place}: a video's box needs a `frame`, counting from 0. Received: {frame}"
        )
    return int(frame)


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
    if not kinds and len(used) > 1 and (categories or COCO_PERSON not in used or 0 in used):
        raise InputError(f"{path} has several categories, and does not say which one is people")
    return entries, file_names, kinds or (used if len(used) == 1 else [COCO_PERSON])


def _by_id(path: Path, sources: Sequence[Source], ids: set[str]) -> dict[str, Source]:
    """Files named after their ids, as COCO's are: 785 is 000000000785.jpg."""
    named: dict[str, Source] = {}
    for source in sources:
        for key in ids & {source.path.stem, str(source.coco_id)} - {"None"}:
            if named.setdefault(key, source) != source:
                raise InputError(f"{path}: id {key} could be {named[key].path} or {source.path}")
    return named


def _by_name(path: Path, sources: Sequence[Source], names: Iterable[str]) -> dict[str, Source]:
    """The source that each name means. A name's folders must never contradict the source's."""
    whole = {os.path.realpath(source.path): source for source in sources}
    by_ending: dict[tuple[str, ...], list[Source]] = defaultdict(list)
    by_own_name: dict[tuple[str, ...], list[Source]] = defaultdict(list)
    for source in sources:
        parts = _parts(os.path.abspath(source.path))  # noqa: PTH100
        for start in range(len(parts)):
            by_ending[parts[start:]].append(source)
        typed = 0 if source.path.is_absolute() else len(_parts(str(source.path)))
        by_own_name[parts[-max(typed, 2) :]].append(source)

    def candidates(name: str) -> list[Source]:
        parts, beside = _parts(name), os.path.realpath(path.parent / name)
        if len(fitting := by_ending.get(parts, [])) == 1:
            return fitting
        if len(parts) > 1:
            for place in beside, os.path.realpath(name):
                if os.path.exists(place):  # noqa: PTH110
                    return [whole[place]] if place in whole else []
        if fitting:
            return [whole[beside]] if beside in whole else fitting
        # Written on another machine, a name ends with the source's path as it was typed here.
        endings = (parts[start:] for start in range(len(parts)))
        return next((by_own_name[x] for x in endings if x in by_own_name), [])

    matches = {name: found for name in sorted(names) if (found := candidates(name))}
    claimed: dict[Source, str] = {}
    for name, (source, *others) in matches.items():
        if others:
            raise InputError(
                f"{path}: {name} could be {source.path} or {others[0].path}. "
                "Give folders in `file_name`"
            )
        rival = claimed.setdefault(source, name)
        shorter, longer = sorted([_parts(rival), _parts(name)], key=len)
        if longer[-len(shorter) :] != shorter:
            raise InputError(f"{path}: both {rival} and {name} could be {source.path}")
    return {name: found[0] for name, found in matches.items()}


def _parts(name: str) -> tuple[str, ...]:
    """The folders and file name of a path from any system."""
    parts = fold(name).strip().replace("\\", "/").split("/")
    return tuple(part for part in parts if part not in ("", ".", ".."))
