"""A run's one file, `model.keras`: a usable model at every moment, and all that resuming needs."""

import dataclasses
import hashlib
import json
import zipfile
import zlib
from dataclasses import asdict
from pathlib import Path
from typing import Any

import keras
import numpy as np

from keras_partcrf import models
from keras_partcrf.data import PoseSet
from keras_partcrf.errors import InputError
from keras_partcrf.io.files import written_whole
from keras_partcrf.training.progress import Progress

_RECORD = "partcrf_run.json"
_UNREADABLE = (zipfile.BadZipFile, KeyError, TypeError, ValueError)
_ABSENT_IN_FORMAT_1: dict[str, Any] = {
    "view_size": 0,
    "box_mask": False,
    "fine_joints": False,
    "crf_alone": False,
}


def save(model: keras.Model, path: Path, settings: dict[str, Any], progress: Progress) -> None:
    with written_whole(path) as draft:
        # On a GPU Keras turns XLA on, and would save that for a CPU to be slow with.
        compiled, model.jit_compile = model.jit_compile, False
        model.save(draft)
        model.jit_compile = compiled
        with zipfile.ZipFile(draft, "a") as archive:
            record = {"settings": settings, "progress": asdict(progress)}
            archive.writestr(_RECORD, json.dumps(record, indent=1))


def fingerprint(poses: PoseSet) -> str:
    """Changes with the labels, the boxes or the images' bytes, but not with where they are kept."""
    digest = hashlib.sha256(repr(poses.skeleton).encode())
    sets = [poses, poses.ignored] if poses.ignored else [poses]
    contents = {path: zlib.crc32(Path(path).read_bytes()) for x in sets for path in set(x.paths)}
    for rows in sets:
        for column in rows.keypoints, rows.boxes, np.array([contents[x] for x in rows.paths]):
            digest.update(column.tobytes())
    return f"{len(poses)} rows ({digest.hexdigest()[:8]})"


def format_1_run(path: Path, poses: PoseSet) -> tuple[models.Preset, dict[str, str]] | None:
    """The recipe of a run that began in format 1, and the setting by which that knew its labels.

    Presets have changed since, so such a run keeps its own recipe to its end.
    """
    try:
        before = _record(path)["settings"]
        fields = {x.name for x in dataclasses.fields(models.Preset)} & set(before)
        values: dict[str, Any] = {
            k: tuple(x) if isinstance(x := before[k], list) else x for k in fields
        }
        ranges = before["augmentation"] | {"scale": tuple(before["augmentation"]["scale"])}
        values["augmentation"] = dataclasses.replace(models.Preset().augmentation, **ranges)
    except (OSError, *_UNREADABLE):
        return None
    if "labels" not in before:
        return None
    digest = hashlib.sha256(poses.keypoints.tobytes() + repr(poses.skeleton).encode())
    labels = f"{len(poses)} rows ({digest.hexdigest()[:8]})"
    return models.Preset(**_ABSENT_IN_FORMAT_1 | values), {"labels": labels}


def _record(path: Path) -> dict[str, Any]:
    with zipfile.ZipFile(path) as archive:
        return json.loads(archive.read(_RECORD))


def progress_to_resume(path: Path, settings: dict[str, Any]) -> Progress | None:
    """How far the same run had come, or None if `path` is free. Anything else is refused."""
    if not path.exists():
        return None
    advice = "Train into another folder; to start from this model, give it as `init`."
    try:
        record = _record(path)
        progress, before = Progress(**record["progress"]), record["settings"]
    except _UNREADABLE:
        raise InputError(f"{path} exists and is not a run's checkpoint. {advice}") from None
    if progress.share >= 1 and not progress.unchecked:
        raise InputError(f"{path} is a finished run. {advice}")
    before["augmentation"] = settings["augmentation"] | before.get("augmentation", {})
    before = json.loads(json.dumps(before))
    for name, value in json.loads(json.dumps(settings)).items():
        if name in before and before[name] != value:
            raise InputError(
                f"{path} is an unfinished run whose `{name}` was {before[name]}, not {value}. "
                f"Repeat its settings to resume it. Otherwise: {advice}"
            )
    return progress
