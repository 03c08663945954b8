"""A SLEAP project of predictions, written through sleap-io."""

import importlib.util
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from keras_partcrf.errors import InputError
from keras_partcrf.io.decodable import png_copy
from keras_partcrf.io.images import ImageError, is_stored_upright
from keras_partcrf.io.results.store import Results, Section
from keras_partcrf.io.sources import OUTPUT_MARK, Source

_IMAGE_ENDINGS = {".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp"}


def require_sleap() -> None:
    if importlib.util.find_spec("sleap_io") is None:
        raise InputError("Writing .slp files needs sleap-io: pip install 'keras_partcrf[sleap]'")


def write_sleap(path: Path, results: Results, sections: Sequence[Section], copies: Path) -> None:
    """Images that SLEAP would show turned, or not at all, are copied into the folder `copies`."""
    import sleap_io

    own = results.skeleton
    skeleton = sleap_io.Skeleton(list(own.joints), name="partcrf")
    skeleton.add_edges([(limb.start, limb.end) for limb in own.limbs])
    for pair in own.symmetries:
        skeleton.add_symmetry(*pair)
    track_count = max((x.individuals for x in sections if x.source.is_video), default=0)
    tracks = [sleap_io.Track(f"track_{index}") for index in range(track_count)]
    videos, frames = [], []
    for section in sections:
        videos.append(video := _video(section, _shown_file(section.source, copies)))
        instances = defaultdict(list)
        for row in results.rows(section):
            points = section.stored_points(row["points"])
            track = tracks[row["track"]] if section.source.is_video else None
            instances[int(row["frame"])].append(
                sleap_io.PredictedInstance.from_numpy(
                    points[:, :2], skeleton, points[:, 2], float(row["score"]), track
                )
            )
        # Readers take the last listed frame for the video's end, so it is listed even if empty.
        instances.setdefault(section.frame_count - 1, [])
        frames += [sleap_io.LabeledFrame(video, *item) for item in instances.items()]
    labels = sleap_io.Labels(frames, videos, [skeleton], tracks)
    sleap_io.save_slp(labels, str(path), verbose=False)


def _shown_file(source: Source, copies: Path) -> Path:
    with suppress(ImageError):  # The poses are worth saving even if their image has gone.
        known = source.path.suffix.lower() in _IMAGE_ENDINGS and source.pages == 1
        if not (source.is_video or (known and is_stored_upright(source.path))):
            return png_copy(source.path, copies, f"{OUTPUT_MARK}.png")
    return source.path


def _video(section: Section, path: Path) -> Any:
    """Described from what is known of the file, so that sleap-io need not decode it again."""
    import sleap_io

    name = str(path.parent.resolve() / path.name)
    width, height = (round(x / by) for x, by in zip(section.size, section.stretch, strict=True))
    described = {"filename": name, "shape": [section.frame_count, height, width, 3]}
    backend: dict[str, Any]
    if section.source.is_video:
        backend = {"type": "MediaVideo", "fps": section.fps, "bgr": True}
        backend |= {"dataset": "", "input_format": ""}
    else:
        backend = {"type": "ImageVideo", "filenames": [name]}
        backend |= {"height_": height, "width_": width, "channels_": 3}
    metadata = described | backend | {"grayscale": False}
    filename = name if section.source.is_video else [name]
    return sleap_io.Video(filename, backend_metadata=metadata, open_backend=False)
