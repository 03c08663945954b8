"""DeepLabCut's `CollectedData` CSV, for one animal or several."""

import csv
import io
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from keras_partcrf.data.readers.files import read_text, read_yaml, reading
from keras_partcrf.data.readers.joint_names import infer_skeleton
from keras_partcrf.data.readers.labels import Labels, pose_set
from keras_partcrf.data.readers.picture_files import locate
from keras_partcrf.errors import InputError

_BODYPARTS_ROW = re.compile(r'^[ \t,;|"]*?"?body ?parts?"? *([,;\t|])', re.I | re.M)
_NO_VALUE = {"", "nan", "na", "n/a", "#n/a", "null", "none", "-"}
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d{1,2})?", re.I)
_AXES = ("x", "y", "z")  # Other columns are notes. With z, the points aren't pixels.
_NOT_AN_ANIMAL = "single"  # The "individual" that owns landmarks, such as a cage's corners.

Row = tuple[int, list[str]]


def read(path: Path) -> Labels | None:
    """None if the file is some other table, such as DeepLabCut's predictions."""
    text = read_text(path)
    if not (found := _BODYPARTS_ROW.search(text)):
        return None
    rows = _rows(text, found[1])
    header = _header(rows)
    if "likelihood" in header["coords"]:
        return None
    first, columns = _columns(header)
    names, lines, table = _table(path, rows, first, header["coords"])

    animals = [name for name in columns if name != _NOT_AN_ANIMAL]
    if len(animals) > 1:
        subjects = [columns[name] for name in animals]
    else:
        subjects = [{joint: xy for own in columns.values() for joint, xy in own.items()}]
    joints = list(dict.fromkeys(joint for subject in subjects for joint in subject))
    order = [[subject.get(joint, (-1, -1)) for joint in joints] for subject in subjects]
    keypoints = table[:, order].reshape(-1, len(joints), 2)
    if (halves := np.argwhere(np.isnan(keypoints).sum(axis=-1) == 1)).size:
        row, joint = halves[0]
        line = lines[row // len(subjects)]
        raise InputError(f"{path}, line {line}: {joints[joint]} has only one of x and y")
    posed = np.isfinite(keypoints).any(axis=(1, 2))
    complete = posed.reshape(-1, len(subjects)).all(axis=1)
    poses = pose_set(
        infer_skeleton(joints, _project_limbs(path, joints)),
        [picture for picture in locate(path, names) for _ in subjects],
        keypoints,
        exhaustive=complete.repeat(len(subjects)),
        places=[f"{path.name}, line {line}" for line in lines for _ in subjects],
    )
    return Labels(poses.take(posed))  # An empty row is work not done, and no proof of absence.


def _rows(text: str, separator: str) -> Iterator[Row]:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    try:
        for row in reader:
            if any(cells := [cell.strip() for cell in row]):
                yield reader.line_num, cells
    except csv.Error as error:
        raise InputError(f"line {reader.line_num} is not valid CSV ({error})") from None


def _header(rows: Iterator[Row]) -> dict[str, list[str]]:
    """The rows up to `coords`, by their titles."""
    header = {}
    for _, cells in rows:
        title = next(filter(None, cells)).casefold().replace(" ", "").removesuffix("s") + "s"
        header[title] = cells
        if title == "coords" and "bodyparts" in header:
            return header | {"coords": [cell.casefold() for cell in cells]}
    raise InputError("the `bodyparts` row should be followed by a `coords` row of x and y")


def _columns(header: dict[str, list[str]]) -> tuple[int, dict[str, dict[str, list[int]]]]:
    """The first column of numbers, and from it each individual's joints' x and y columns."""
    axes = header["coords"]
    first = next((at for at, axis in enumerate(axes) if axis in _AXES), len(axes))
    found: dict[tuple[str, str], dict[str, int]] = {}
    owner = joint = ""
    for at in range(first, len(axes)):
        # Spreadsheets leave the later cells of a merged heading empty.
        owner = "".join(header.get("individuals", [])[at : at + 1]) or owner
        joint = "".join(header["bodyparts"][at : at + 1]) or joint
        if (
            axes[at] in _AXES
            and found.setdefault((owner, joint), {}).setdefault(axes[at], at) != at
        ):
            raise InputError(f"column {at + 1} repeats the {axes[at]} of {joint}")
    columns: dict[str, dict[str, list[int]]] = {}
    for (owner, joint), own in found.items():
        if set(own) != {"x", "y"}:
            raise InputError(f"{joint} should have columns x and y, and has {', '.join(own)}")
        columns.setdefault(owner, {})[joint] = [own["x"] - first, own["y"] - first]
    if not columns:
        raise InputError("the `coords` row has no x and y")
    return first, columns


def _table(
    path: Path, rows: Iterator[Row], first: int, axes: list[str]
) -> tuple[list[str], list[int], np.ndarray]:
    """Pictures' names, line numbers, and the numbers, followed by one column of NaN."""
    width = max(at for at, axis in enumerate(axes) if axis in _AXES) + 1
    noted = max(at for at, axis in enumerate(axes) if axis) + 1
    lines: dict[str, int] = {}
    table = []
    marks: dict[str, int] = {}
    for line, cells in rows:
        with reading(f"{path}, line {line}"):
            if cells[0].startswith("#") and not any(cells[first:]):
                continue
            if len(cells) < width or any(cells[noted:]):
                raise InputError(f"{len(cells)} cells, where the header has {noted}")
            if not (name := "/".join(filter(None, cells[:first]))):
                raise InputError("the row names no picture")
            if lines.setdefault(name, line) != line:
                raise InputError(f"{name} is already labelled on line {lines[name]}")
            values = [cells[at] if axes[at] in _AXES else "" for at in range(first, width)]
            table.append(np.array([*map(_number, values), np.nan], np.float32))
            digits = "".join(values)
            marks = {mark: line for mark in ".," if mark in digits} | marks
            if len(marks) > 1:
                raise InputError(
                    f"numbers have points (line {marks['.']}) and commas (line {marks[',']}). "
                    "Use one decimal mark, and none between thousands"
                )
    return list(lines), list(lines.values()), np.reshape(table, (-1, width - first + 1))


def _number(cell: str) -> float:
    if _NUMBER.fullmatch(cell):
        return float(cell.replace(",", "."))
    if cell.casefold() in _NO_VALUE:
        return np.nan
    raise InputError(f"{cell!r} is not a number. Leave the cell of an unlabelled joint empty")


def _project_limbs(path: Path, joints: list[str]) -> list[list[int]]:
    """The `skeleton` in the project's `config.yaml`, less any line to a joint that is absent."""
    folder = path.absolute().parent
    config = (
        folder.parent.parent if folder.parent.name == "labeled-data" else folder
    ) / "config.yaml"
    if not config.is_file():
        return []
    with reading(config):
        pairs = (read_yaml(config) or {}).get("skeleton") or []
        known = [pair for pair in pairs if len(pair) == 2 and set(pair) <= set(joints)]
        return [[joints.index(name) for name in pair] for pair in known]
