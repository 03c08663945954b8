"""What a DeepLabCut project's `config.yaml` says: which files count, and which joints."""

from pathlib import Path
from typing import Any

from keras_partcrf.data.readers.copies import without_copies
from keras_partcrf.data.readers.files import read_yaml
from keras_partcrf.data.readers.findings import report_each
from keras_partcrf.data.readers.picture_files import split_name
from keras_partcrf.io.names import fold

_PREFIX = "collecteddata"


def is_collected(path: Path) -> bool:
    """Whether a file is named as DeepLabCut names a person's labels."""
    return fold(path.name).startswith(_PREFIX)


def video_folders(project: Path, config: dict[str, Any]) -> list[Path]:
    """The folders of labelled frames. One whose video the project lists is no copy."""
    folders = {x for x in project.glob("labeled-data/[!.]*") if x.is_dir()}
    videos = _videos(config)
    return without_copies(folders, keep={x for x in folders if fold(x.name) in videos})


def project_files(files: list[Path], config: dict[str, Any]) -> list[Path]:
    """DeepLabCut reads the scorer's file of each listed video, or of all if none is there."""
    scorer = config.get("scorer")
    if own := [file for file in files if fold(file.stem) == fold(f"{_PREFIX}_{scorer}")]:
        others = [file for file in files if is_collected(file) and file not in own]
        report_each(f"Not read, since the project's scorer is {scorer}", others)
        files = own
    videos = _videos(config)
    listed = [file for file in files if fold(file.parent.name) in videos] or files
    unlisted = [file.parent for file in files if file not in listed]
    report_each("Not read, since `video_sets` in config.yaml lacks their videos", unlisted)
    return listed


def config_of(table: Path) -> tuple[Path, dict[str, Any]]:
    """The path and the content of the configuration that a table of labels belongs to, if any."""
    folder = table.absolute().parent
    path = (
        folder.parent.parent if folder.parent.name == "labeled-data" else folder
    ) / "config.yaml"
    content = read_yaml(path) if path.is_file() else None
    return path, content if isinstance(content, dict) else {}


def project_joints(joints: list[str], config: dict[str, Any]) -> list[str]:
    """A table's joints, less those that were since taken out of the project."""
    lists = [config.get(key) for key in ("bodyparts", "multianimalbodyparts", "uniquebodyparts")]
    listed = {
        fold(str(name)).strip() for names in lists if isinstance(names, list) for name in names
    }
    kept = [joint for joint in joints if fold(joint) in listed] or joints
    report_each(
        "Left out, since config.yaml does not list them", [x for x in joints if x not in kept]
    )
    return kept


def _videos(config: dict[str, Any]) -> set[str]:
    return {fold(Path(split_name(video)[1]).stem) for video in config.get("video_sets") or ()}
