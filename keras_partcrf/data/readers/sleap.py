"""SLEAP's `.slp` and `.pkg.slp`, and NWB's pose training data, through sleap-io.

sleap-io reads a skeleton's jsonpickle text as plain JSON, so nothing in a file is run.
"""

from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np

from keras_partcrf.data.readers.findings import report
from keras_partcrf.data.readers.joint_names import infer_skeleton
from keras_partcrf.data.readers.labels import Labels, pose_set
from keras_partcrf.data.readers.video_frames import VideoFrames, is_remote
from keras_partcrf.errors import InputError
from keras_partcrf.skeleton import Skeleton

SUFFIXES = (".slp", ".nwb")


def read(path: Path) -> list[Labels]:
    """What a person labelled, for each skeleton. The first also holds the frames marked empty."""
    project = _load(path)
    if predicted := sum(len(frame.predicted_instances) for frame in project):
        report(f"{path}: {predicted} predicted instances are not read as labels")
    frames = [frame for frame in project if _posed(frame) or frame.is_negative]
    if not any(map(_posed, frames)):
        return []
    images = VideoFrames(path, [(frame.video, int(frame.frame_idx)) for frame in frames])
    rows: dict[int, list[tuple[int, np.ndarray]]] = defaultdict(list)
    for at, frame in enumerate(frames):
        for instance in _posed(frame):
            rows[project.skeletons.index(instance.skeleton)].append((at, instance.numpy()))
    first = next(iter(rows.values()))
    nobody = np.full_like(first[0][1], np.nan)
    first += [(at, nobody) for at, frame in enumerate(frames) if not _posed(frame)]
    exhaustive = _exhaustive(frames)
    names = [str(skeleton.name or "") for skeleton in project.skeletons]
    labels = []
    for index, own in rows.items():
        owners = [at for at, _ in own]
        poses = pose_set(
            _skeleton(project.skeletons[index]),
            [images.paths[at] for at in owners],
            [points for _, points in own],
            exhaustive=exhaustive[owners],
            places=[f"{path.name}, frame {frames[at].frame_idx}" for at in owners],
        )
        kind = names[index] if names.count(names[index]) == 1 else f"{names[index]}{index}"
        labels.append(Labels(poses, kind=kind if len(names) > 1 else None, extract=images.extract))
    return labels


def _load(path: Path) -> Any:
    try:
        import sleap_io
        from sleap_io.io.slp import read_videos
    except ImportError:
        raise InputError("reading it needs sleap-io: pip install 'keras_partcrf[sleap]'") from None
    name = str(path.absolute())
    try:
        if path.suffix.lower() == ".nwb":
            _refuse_remote_videos(path)
            return sleap_io.load_nwb(name)
        # Only with a package's videos open does sleap-io match their ids to the frames. Opening
        # one that came from a URL would send a request there.
        videos = read_videos(name, open_backend=False)
        packaged = any(Path(str(video.filename)) == Path(name) for video in videos)
        return sleap_io.load_slp(name, open_videos=packaged and not any(map(is_remote, videos)))
    except InputError:
        raise
    except Exception as error:  # Damaged files raise errors of many kinds.
        raise InputError(f"sleap-io cannot read it ({error})") from None


def _refuse_remote_videos(path: Path) -> None:
    """sleap-io opens an NWB file's videos as it loads it, wherever they are."""
    import h5py

    def is_link(name: str, item: Any) -> bool | None:
        return (name.endswith("external_file") and "://" in str(item[()].tolist())) or None

    with h5py.File(path, "r") as file:
        if file.visititems(is_link):
            raise InputError("it names a video by URL, and only local files are read")


def _posed(frame: Any) -> list[Any]:
    return [instance for instance in frame.user_instances if instance.n_visible]


def _exhaustive(frames: list[Any]) -> np.ndarray:
    """Not the frames that leave a prediction uncorrected, or have fewer animals than is usual."""
    counts: dict[int, list[int]] = defaultdict(list)
    for frame in frames:
        counts[id(frame.video)] += [len(_posed(frame))] * (not frame.is_negative)
    usual = {video: np.median(own or [0]) for video, own in counts.items()}
    return np.array(
        [
            x.is_negative or (len(_posed(x)) >= usual[id(x.video)] and not x.unused_predictions)
            for x in frames
        ]
    )


def _skeleton(theirs: Any) -> Skeleton:
    return infer_skeleton(list(map(str, theirs.node_names)), theirs.edge_inds, theirs.symmetry_inds)
