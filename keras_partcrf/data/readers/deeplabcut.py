"""DeepLabCut's `CollectedData` table, for one animal or several. Lightning Pose uses it too."""

import csv
import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from keras_partcrf.data.pose_set import PoseSet
from keras_partcrf.data.readers import pandas_h5
from keras_partcrf.data.readers.deeplabcut_project import config_of, is_collected, project_joints
from keras_partcrf.data.readers.files import read_text, reading
from keras_partcrf.data.readers.findings import collecting, report, report_each
from keras_partcrf.data.readers.joint_names import infer_skeleton
from keras_partcrf.data.readers.labels import Labels, limbs_along, pose_set
from keras_partcrf.data.readers.picture_files import locate
from keras_partcrf.errors import InputError

_BODYPARTS_ROW = re.compile(r'^[ \t,;|"]*?"?body ?parts?"? *([,;\t|])', re.I | re.M)
_NO_VALUE = {"", "nan", "na", "n/a", "#n/a", "null", "none", "-"}
_TRUTHS = {"true": 1.0, "false": 0.0}
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d{1,2})?", re.I)
_AXES = ("x", "y", "z", "visible")  # Other columns are notes. With z, the points aren't pixels.
_NOT_AN_ANIMAL = "single"  # The "individual" that owns landmarks, such as a cage's corners.

Row = tuple[str, list[str]]
Columns = dict[str, dict[str, list[int]]]


class _Table(NamedTuple):
    names: list[str]
    places: list[str]
    values: np.ndarray  # Followed by one column of NaN, which stands for any that is absent.


def read_csv(path: Path) -> list[Labels]:
    """Nothing if the file is some other table, such as DeepLabCut's predictions."""
    text = read_text(path)
    if not (found := _BODYPARTS_ROW.search(text)):
        if is_collected(path):
            layout = "the first column should start with scorer, bodyparts and coords"
            raise InputError(layout if text.strip() else "the file is empty")
        return []
    rows = _csv_rows(text, found[1])
    header = _header(rows)
    if "likelihood" in header["coords"] and not is_collected(path):
        report(f"{path} has predictions, which are not read as labels")
        return []
    poses = _poses(path, header, rows)
    if (twin := path.with_suffix(".h5")).is_file():
        _compare(poses, path, twin)
    return [Labels(poses)]


def read_h5(path: Path) -> list[Labels]:
    rows = _h5_rows(path)
    return [Labels(_poses(path, _header(rows), rows))]


def _compare(poses: PoseSet, path: Path, twin: Path) -> None:
    """DeepLabCut trains on the H5 file, and an edit to either leaves the other behind."""
    try:
        with collecting(), reading(twin):
            other = read_h5(twin)[0].poses
    except InputError:
        return
    ours, theirs = (x.keypoints[np.argsort(x.paths, kind="stable")] for x in (poses, other))
    if ours.shape != theirs.shape or not np.allclose(ours, theirs, atol=0.01, equal_nan=True):
        report(f"{path} was read, and differs from {twin.name}, which DeepLabCut trains on")


def _poses(path: Path, header: dict[str, list[str]], rows: Iterator[Row]) -> PoseSet:
    first, columns = _columns(header)
    table = _table(path, rows, first, header["coords"])
    if len(columns) > 1:
        report_each("Left out, as landmarks of no animal", columns.pop(_NOT_AN_ANIMAL, ()))
    config_path, config = config_of(path)
    with reading(config_path):
        joints = project_joints(
            [*dict.fromkeys(x for own in columns.values() for x in own)], config
        )
        limbs = limbs_along(config.get("skeleton"), joints, config_path)
    order = [[own.get(joint, [-1] * 3) for joint in joints] for own in columns.values()]
    keypoints = _points(path, table.values[:, order], table.places, joints)
    posed = np.isfinite(keypoints).any(axis=(2, 3))
    images = locate(path, table.names)
    _require_labelled_once(path, table, images, posed.any(axis=1))
    poses = pose_set(
        infer_skeleton(joints, limbs),
        [image for image in images for _ in columns],
        keypoints,
        exhaustive=posed.all(axis=1).repeat(len(columns)),
        places=[f"{path.name}, {place}" for place in table.places for _ in columns],
    )
    # An empty row is work not yet done, and no proof that nobody is there.
    empty = [name for name, row in zip(table.names, posed, strict=True) if not row.any()]
    report_each(f"{path}: frames with no label are not used", empty)
    return poses.take(posed.ravel())


def _points(path: Path, triples: np.ndarray, places: list[str], joints: list[str]) -> np.ndarray:
    """Positions [frames, animals, J, 2], from x, y and the `visible` flag if there is one."""
    points = np.where(triples[..., 2:] == 0, np.nan, triples[..., :2])
    if (halves := np.argwhere(np.isnan(points).sum(axis=-1) == 1)).size:
        row, _, joint = halves[0]
        raise InputError(f"{path}, {places[row]}: {joints[joint]} has only one of x and y")
    # Converters write (0, 0) or (-1, -1) for a missing joint, and DeepLabCut leaves those out.
    cornered = (points <= 0).all(axis=-1)
    found = [f"{joints[joint]} ({places[row]})" for row, _, joint in np.argwhere(cornered)]
    report_each(f"{path}: joints at or before (0, 0) count as unlabelled", found)
    points[cornered] = np.nan
    return points


def _require_labelled_once(path: Path, table: _Table, images: list[str], used: np.ndarray) -> None:
    first: dict[str, str] = {}
    for row in np.flatnonzero(used):
        place = table.places[row]
        if (earlier := first.setdefault(images[row], place)) != place:
            raise InputError(
                f"{path}, {place}: {table.names[row]} is already labelled on {earlier}"
            )


def _csv_rows(text: str, separator: str) -> Iterator[Row]:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    try:
        for row in reader:
            if any(cells := [cell.strip() for cell in row]):
                yield f"line {reader.line_num}", cells
    except csv.Error as error:
        raise InputError(f"line {reader.line_num} is not valid CSV ({error})") from None


def _h5_rows(path: Path) -> Iterator[Row]:
    """The rows that the same table has as a CSV file."""
    names, columns, values = pandas_h5.read_table(path)
    titles = ("scorer", *["individuals"] * (len(columns[0]) == 4), "bodyparts", "coords")
    for title, cells in zip(titles, zip(*columns, strict=True), strict=True):
        yield title, [title, *cells]
    for number, (name, row) in enumerate(zip(names, values.tolist(), strict=True), 1):
        yield f"row {number}", ["/".join(name), *map(str, row)]


def _header(rows: Iterator[Row]) -> dict[str, list[str]]:
    """The rows up to `coords`, by their titles."""
    header = {}
    for _, cells in rows:
        title = next(filter(None, cells)).casefold().replace(" ", "").removesuffix("s") + "s"
        header[title] = cells
        if title == "coords" and "bodyparts" in header:
            axes = [re.sub("^v(is(ibility)?)?$", "visible", cell.casefold()) for cell in cells]
            return header | {"coords": axes}
    raise InputError("the `bodyparts` row should be followed by a `coords` row of x and y")


def _columns(header: dict[str, list[str]]) -> tuple[int, Columns]:
    """The first column of numbers, and from it each individual's joints' x, y and flag columns."""
    axes = header["coords"]
    first = next((at for at, axis in enumerate(axes) if axis in (*_AXES, "likelihood")), len(axes))
    found: dict[tuple[str, str], dict[str, int]] = {}
    owner = joint = ""
    for at in range(first, len(axes)):
        # Spreadsheets leave the later cells of a merged heading empty.
        owner = "".join(header.get("individuals", [])[at : at + 1]) or owner
        joint = "".join(header["bodyparts"][at : at + 1]) or joint
        if axes[at] in _AXES:
            own = found.setdefault((owner, joint), {})
            if own.setdefault(axes[at], at - first) != at - first:
                raise InputError(f"column {at + 1} repeats the {axes[at]} of {joint}")
    columns: Columns = {}
    for (owner, joint), own in found.items():
        if set(own) - {"visible"} != {"x", "y"}:
            raise InputError(f"{joint} should have columns x and y, and has {', '.join(own)}")
        columns.setdefault(owner, {})[joint] = [own["x"], own["y"], own.get("visible", -1)]
    if not columns:
        raise InputError("the `coords` row has no x and y")
    return first, columns


def _table(path: Path, rows: Iterator[Row], first: int, axes: list[str]) -> _Table:
    width = max(at for at, axis in enumerate(axes) if axis in _AXES) + 1
    noted = max(at for at, axis in enumerate(axes) if axis) + 1
    names, places, table, short = [], [], [], []
    marks: dict[str, str] = {}
    for place, cells in rows:
        with reading(f"{path}, {place}"):
            if cells[0].startswith("#") and not any(cells[first:]):
                continue
            cut = len(cells) < width and any(cells[first:])
            if any(cells[noted:]) or (cut and cells[-1] and axes[len(cells) - 1] == "x"):
                raise InputError(f"{len(cells)} cells, where the header has {noted}")
            if not (name := "/".join(filter(None, cells[:first]))):
                raise InputError("the row names no picture")
            short += [place] * cut
            cells += [""] * (width - len(cells))
            values = [cells[at] if axes[at] in _AXES else "" for at in range(first, width)]
            table.append(np.array([*map(_number, values, axes[first:]), np.nan], np.float32))
            names.append(name)
            places.append(place)
            digits = "".join(values)
            marks = {mark: place for mark in ".," if mark in digits} | marks
            if len(marks) > 1:
                raise InputError(
                    f"numbers have points ({marks['.']}) and commas ({marks[',']}). "
                    "Use one decimal mark, and none between thousands"
                )
    report_each(f"{path}: rows end early, and their last joints count as unlabelled", short)
    return _Table(names, places, np.reshape(table, (-1, width - first + 1)))


def _number(cell: str, axis: str) -> float:
    if _NUMBER.fullmatch(cell):
        return float(cell.replace(",", "."))
    if cell.casefold() in _NO_VALUE:
        return np.nan
    if axis == "visible" and cell.casefold() in _TRUTHS:
        return _TRUTHS[cell.casefold()]
    raise InputError(f"{cell!r} is not a number. Leave the cell of an unlabelled joint empty")
