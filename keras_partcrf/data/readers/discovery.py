"""Finding a folder's label files, and the reader for each."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from keras_partcrf.data.readers import coco, deeplabcut, flic, lsp, mpii, sleap, yolo, yolo_files
from keras_partcrf.data.readers.copies import without_copies
from keras_partcrf.data.readers.deeplabcut_project import is_collected, project_files, video_folders
from keras_partcrf.data.readers.files import read_json, read_mat, read_yaml, reading
from keras_partcrf.data.readers.findings import report, report_each
from keras_partcrf.data.readers.labels import Labels, Side
from keras_partcrf.errors import InputError

_FORMATS = (
    "LSP's joints.mat, MPII's .mat or JSON, FLIC's examples.mat, COCO keypoints JSON, a YOLO pose "
    "YAML file with `kpt_shape`, DeepLabCut's CollectedData, or SLEAP's .slp"
)
_MAT_READERS = {
    "joints": lsp.read,
    "RELEASE": mpii.read_release,
    "examples": flic.read,
    "pos_gt_src": mpii.read_ground_truth,
}
_SUFFIXES = {".mat", ".json", ".csv", ".tsv", ".yaml", ".yml", ".h5", ".xml", *sleap.SUFFIXES}
_LABEL_FOLDER = re.compile(r"annot.*|labels?|mpii_human_pose.*", re.I)
# Hidden files, and what is published beside labels: COCO's other tasks, MPII's scoring file.
_NOT_LABELS = re.compile(r"[.~]|(instances|captions)_(train|val)20|gt_valid|machinelabels", re.I)
# A damaged file with such a name or such words is labels. Any other may be somebody's notes.
_LABEL_NAME = re.compile(r"collecteddata|joints\.|examples\.mat|mpii|annotations|keypoints", re.I)
_LABEL_WORDS = re.compile(
    rb'"(images|keypoints|joints_vis)"|kpt_shape|bodyparts:|(?:^|\W)(?i:coords)\W+[xX]\W'
)
_EXPORT = "which cannot be read. Export them as COCO keypoints"


def read_labels(path: Path) -> list[Labels]:
    """Everything in a label file, or in the label files of a data set's folder."""
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    with reading(path):
        found = _read_data_set(path) if path.is_dir() else _read_file(path)
        if not found and (example := yolo_files.any_label_file(path)):
            raise InputError(
                f"{example} has YOLO labels, and no YAML file says what they hold. Give the data "
                "set's YAML file, or write one with `train: IMAGES_FOLDER` and `kpt_shape: [N, 3]`"
            )
    if not found:
        raise InputError(f"{path}: no pose labels found. Expected {_FORMATS}")
    return found


def _read_data_set(folder: Path) -> list[Labels]:
    if found := _read_files(_label_files([folder])):
        return found
    below = [x for x in folder.iterdir() if _LABEL_FOLDER.fullmatch(x.name) or _is_side(x)]
    found = _read_files(_label_files(without_copies(x for x in below if x.is_dir())))
    return found + _read_project(folder, {})


def _read_project(folder: Path, config: dict[str, Any]) -> list[Labels]:
    return _read_files(project_files(_label_files(video_folders(folder, config)), config))


def _label_files(folders: list[Path]) -> list[Path]:
    files = [x for folder in folders for x in folder.iterdir() if x.suffix.lower() in _SUFFIXES]
    files = without_copies(x for x in files if not _NOT_LABELS.match(x.name) and not x.is_dir())
    # DeepLabCut saves each table twice. The CSV is the one that a person can mend.
    tables = {x.with_suffix("") for x in files if x.suffix.lower() == ".csv"}
    return [x for x in files if x.suffix.lower() != ".h5" or x.with_suffix("") not in tables]


def _read_files(files: list[Path]) -> list[Labels]:
    projects = [file for file in files if file.suffix.lower() in sleap.SUFFIXES]
    if found := [x for file in files if file not in projects for x in _read_if_labels(file)]:
        report_each("Not read, since labels of another format lie beside them", projects)
        return found
    found = [labels for file in projects for labels in _read_file(file)]
    sides = {labels.file: labels.sides for labels in found}
    if len(set(sides.values())) < len(sides):
        names = ", ".join(file.name for file in sides)
        raise InputError(f"{names} may hold the same frames. Name the files to read")
    return found


def _read_if_labels(path: Path) -> list[Labels]:
    try:
        return _read_file(path)
    except InputError as error:
        named = _LABEL_NAME.search(path.name) or Side.named(path.stem)
        if named or (path.is_file() and _LABEL_WORDS.search(path.read_bytes().replace(b"\0", b""))):
            raise
        report(f"Not read, and does not look like labels: {error}")
        return []


def _read_file(path: Path) -> list[Labels]:
    with reading(path):
        found = _parse(path)
    side = _side_by_name(path)
    found = [replace(x, sides=side) if x.sides is Side.UNSAID else x for x in found]
    return [x if x.file.name else replace(x, file=path) for x in found]


def _parse(path: Path) -> list[Labels]:
    match path.suffix.lower():
        case ".mat":
            variables = read_mat(path)
            return [read(path, variables) for key, read in _MAT_READERS.items() if key in variables]
        case ".json":
            match content := read_json(path, object_hook=coco.compact):
                case {"annotations": _}:
                    return coco.read(path, content)
                case [*people] if any(isinstance(x, dict) and "joints_vis" in x for x in people):
                    return [mpii.read_json(path, content)]
                case [{"annotations": _, "data": _}, *_]:
                    report(f"{path} has labels in Label Studio's own format, {_EXPORT}")
        case ".yaml" | ".yml":
            match content := read_yaml(path):
                case {"kpt_shape": _} if "backbone" not in content:  # Not a model's YAML file.
                    return yolo.read(path, content)
                case {"bodyparts": _} | {"multianimalbodyparts": _}:
                    return _read_project(path.parent, content)
                case {"names": _, "train": _}:
                    report(f"{path} describes YOLO labels, and has no `kpt_shape` for their joints")
        case ".csv" | ".tsv" | ".txt":
            return deeplabcut.read_csv(path)
        case ".h5" if is_collected(path):
            return deeplabcut.read_h5(path)
        case ".xml" if path.stem == "annotations":
            report(f"{path} has labels in CVAT's own format, {_EXPORT}")
        case suffix if suffix in sleap.SUFFIXES:
            return sleap.read(path)
    return []


def _side_by_name(path: Path) -> Side:
    """The side that a file's name states, or its folder's if that is one of several such."""
    if is_collected(path):  # The rest of that name is the labeller's.
        return Side.UNSAID
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", path.stem)
    side = Side.named(*re.findall("[a-z]+", spaced.lower()))
    folder = path.absolute().parent
    if not side and _is_side(folder) and sum(map(_is_side, folder.parent.iterdir())) > 1:
        return Side.named(folder.name)
    return side


def _is_side(folder: Path) -> bool:
    return bool(Side.named(folder.name)) and folder.is_dir()
