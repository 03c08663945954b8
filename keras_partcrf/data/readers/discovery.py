"""Finding a folder's label files, and the reader for each."""

import re
from dataclasses import replace
from pathlib import Path

from keras_partcrf.data.readers import coco, deeplabcut, flic, lsp, mpii, yolo
from keras_partcrf.data.readers.files import read_json, read_mat, read_yaml, reading
from keras_partcrf.data.readers.labels import Labels, Side
from keras_partcrf.errors import InputError

_FORMATS = (
    "LSP's joints.mat, MPII's .mat or JSON, FLIC's examples.mat, COCO keypoints JSON, "
    "a YOLO pose YAML file with `kpt_shape`, or a DeepLabCut CSV of labels (not of predictions)"
)
_MAT_READERS = {
    "joints": lsp.read,
    "RELEASE": mpii.read_release,
    "examples": flic.read,
    "pos_gt_src": mpii.read_ground_truth,
}
_SUFFIXES = {".mat", ".json", ".csv", ".tsv", ".yaml", ".yml"}
_SIDE_WORDS = {
    Side.TRAIN: "train|training|trainval",
    Side.VALIDATION: "val|valid|validation|minival",
    Side.TEST: "test|testing",
}
_LABEL_FOLDER = re.compile(r"annot.*|labels?|mpii_human_pose.*", re.I)
# Hidden files, and what is published beside labels: COCO's other tasks, MPII's scoring file.
_NOT_LABELS = re.compile(r"[.~]|(instances|captions)_(train|val)20|gt_valid|machinelabels", re.I)


def read_labels(path: Path) -> list[Labels]:
    """Everything in a label file, or in the label files of a data set's folder."""
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    if not path.is_dir():
        found = _read_file(path)
    else:
        with reading(path):
            below = [x for x in path.iterdir() if _LABEL_FOLDER.fullmatch(x.name) or _is_side(x)]
            found = _read_folders([path]) or _read_folders([*below, *path.glob("labeled-data/*")])
    if not found:
        raise InputError(f"{path}: no pose labels found. Expected {_FORMATS}")
    return found


def _read_folders(folders: list[Path]) -> list[Labels]:
    files = sorted(file for folder in folders if folder.is_dir() for file in folder.iterdir())
    return [
        labels
        for file in files
        if file.suffix.lower() in _SUFFIXES and not _NOT_LABELS.match(file.name) and file.is_file()
        for labels in _read_file(file)
    ]


def _read_file(path: Path) -> list[Labels]:
    with reading(path):
        found = _parse(path)
    side = _side_by_name(path)
    return [replace(x, sides=side) if x.sides is Side.UNSAID else x for x in found]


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
        case ".yaml" | ".yml":
            match content := read_yaml(path):
                case {"kpt_shape": _}:
                    return yolo.read(path, content)
                case {"bodyparts": _}:
                    return _read_folders([*path.parent.glob("labeled-data/*")])
        case ".csv" | ".tsv" | ".txt":
            if labels := deeplabcut.read(path):
                return [labels]
            if path.name.startswith("CollectedData"):
                raise InputError("the first column should start with scorer, bodyparts and coords")
    return []


def _side_by_name(path: Path) -> Side:
    """The side that a file's name states, or its folder's if that is one of several such."""
    if path.name.startswith("CollectedData"):  # The rest of that name is the labeller's.
        return Side.UNSAID
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", path.stem)
    side = _side_of(*re.findall("[a-z]+", spaced.lower()))
    folder = path.absolute().parent
    if not side and _is_side(folder) and sum(map(_is_side, folder.parent.iterdir())) > 1:
        return _side_of(folder.name.lower())
    return side


def _is_side(folder: Path) -> bool:
    return bool(_side_of(folder.name.lower())) and folder.is_dir()


def _side_of(*words: str) -> Side:
    """The side of the last word that names one, as in `train_test_split_val`."""
    sides = [side for x in words for side, form in _SIDE_WORDS.items() if re.fullmatch(form, x)]
    return sides[-1] if sides else Side.UNSAID
