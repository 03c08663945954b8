"""Stands a PNG file in the cache in for each labelled frame of a video that sleap-io can open."""

import hashlib
import re
from collections import Counter
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

from PIL import Image

from keras_partcrf.data.readers.picture_files import locate, split_name
from keras_partcrf.errors import InputError
from keras_partcrf.io.cache import cache_folder
from keras_partcrf.io.files import written_whole
from keras_partcrf.io.images import as_pixels
from keras_partcrf.io.names import fold

_FRAME_NAME = re.compile(r"(.+)\.frame(\d{6,})\.png")
_SAMPLES, _SAMPLE_BYTES = 16, 2**20


def video_and_frame(path: str) -> tuple[str, int] | None:
    """The video's file name and the frame's number, from 0, if an image stands for a frame.

    Args:
        path: One of a `PoseSet`'s paths.

    Example:
        >>> video_and_frame("/cache/frames/5e1f/clip.mp4.frame000050.png")
        ('clip.mp4', 50)
    """
    found = _FRAME_NAME.fullmatch(split_name(path)[1])
    return (found[1], int(found[2])) if found else None


def is_remote(video: Any) -> bool:
    """Whether a video, or one that it was made from, is named by a URL."""
    return video is not None and ("://" in str(video.filename) or is_remote(video.source_video))


class VideoFrames:
    """The image `paths` of a label file's (video, frame number) pairs, written only on demand."""

    def __init__(self, label_file: Path, frames: Sequence[tuple[Any, int]]) -> None:
        self._label_file = label_file
        self._sources: dict[str, tuple[Any, int]] = {}
        videos = list({id(video): video for video, _ in frames}.values())
        _relink(label_file, videos)
        stems = {id(video): _cache_stem(video) for video in videos if not _is_image_list(video)}
        self.paths = []
        for video, number in frames:
            if id(video) in stems:
                self.paths.append(f"{stems[id(video)]}.frame{number:06}.png")
                self._sources[self.paths[-1]] = video, number
            else:
                self.paths.append(video.filename[number])

    def extract(self, paths: Collection[str]) -> None:
        """Writes those of these images that the cache lacks."""
        opened = None
        for path in sorted(x for x in paths if x in self._sources and not Path(x).exists()):
            video, number = self._sources[path]
            try:
                if video is not opened:
                    if opened is not None:
                        opened.close()
                    # A model will see the video's colours, even if SLEAP showed it in grey.
                    (opened := video).open(grayscale=False)
                pixels = as_pixels(video[number], "its values")
            except Exception as error:  # Each of sleap-io's decoders has errors of its own.
                raise InputError(
                    f"{self._label_file}: frame {number} of {_first_file(video)} cannot be read "
                    f"({error})"
                ) from None
            grey = (pixels == pixels[..., :1]).all()
            with written_whole(Path(path)) as draft:
                Image.fromarray(pixels[..., 0] if grey else pixels).save(draft, compress_level=1)
        if opened is not None:
            opened.close()


def _is_image_list(video: Any) -> bool:
    return isinstance(video.filename, list) and not video.is_cropped


def _first_file(video: Any) -> str:
    return video.filename[0] if isinstance(video.filename, list) else video.filename


def _relink(label_file: Path, videos: list[Any]) -> None:
    """Points the videos at where their files are now."""
    roots = [label_file.absolute().parent / up / "videos" for up in (".", "..")]
    written = list(dict.fromkeys(x.filename for x in videos if isinstance(x.filename, str)))
    names = Counter(fold(split_name(name)[1]) for name in written)
    # A video may have moved to any folder nearby, unless only its folder tells it from another.
    namesakes = [name for name in written if names[fold(split_name(name)[1])] > 1]
    found = dict(zip(namesakes, locate(label_file, namesakes, roots), strict=True))
    for video in videos:
        if isinstance(video.filename, list):
            video.replace_filename(locate(label_file, video.filename), open=False)
            continue
        path = found.get(video.filename) or locate(label_file, [video.filename], roots)[0]
        if not Path(path).is_file():
            name = video.filename.partition("?")[0]  # A URL's query can hold a secret.
            raise InputError(f"the video {name} is missing. Put it in the folder of this file")
        video.replace_filename(path, open=False)


def _cache_stem(video: Any) -> Path:
    """A folder for the video's content, so that it survives a move, and the video's first name."""
    path = Path(_first_file(video))
    size = path.stat().st_size
    view = video.backend_metadata.get("dataset") or "", video.crop_rect, size
    digest = hashlib.sha256(repr(view).encode())
    with path.open("rb") as file:
        for start in range(0, size, max(size // _SAMPLES, _SAMPLE_BYTES)):
            file.seek(start)
            digest.update(file.read(_SAMPLE_BYTES))
    name = split_name(_first_file(video.original_video or video))[1].partition("?")[0]
    return cache_folder() / "frames" / digest.hexdigest()[:32] / name
