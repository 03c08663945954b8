"""Reads video through PyAV, as upright RGB frames that know their number and time."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

from keras_partcrf.errors import InputError
from keras_partcrf.io.background import read_ahead
from keras_partcrf.io.images import MOST_PIXELS, TOO_LARGE, StrPath
from keras_partcrf.io.timeline import Timeline

_FRAMES_AHEAD = 4
_UNSTATED_FPS = 25
_SLACK_SECONDS = 0.5  # Containers round their stated length, and some count a codec's delay.
# FFmpeg would show a text file as a video of a terminal.
_TEXT_FORMATS = {"tty", "bin", "xbin", "adf", "idf"}


class Frame(NamedTuple):
    """One frame of a video.

    Attributes:
        pixels: [H, W, 3] uint8 RGB, upright and with square pixels.
        number: Its place in the file, from 0. A damaged frame keeps its place.
        time: When it is shown, in seconds after the first frame.
        duration: For how many seconds it is shown, or 0 if that is unknown.
    """

    pixels: np.ndarray
    number: int
    time: float
    duration: float = 0.0


class Video:
    """A video file. Iterating gives its `Frame`s, which are decoded ahead on another thread.

    Args:
        path: A file in any container that FFmpeg reads. Nothing but this file is opened.
        report: Called after the last frame with a line for each fault, such as damaged frames.

    Attributes:
        size: The frames' width and height.
        stretch: By how much x and y were enlarged to make the stored pixels square.
        fps: The usual number of frames a second. `Frame.time` is exact where the rate varies.
        frame_count: The file's own estimate, or 0. Once it has been read, the true number.

    Example:
        >>> for frame in Video("clip.mp4"):
        ...     print(frame.number, frame.time, frame.pixels.shape)
        0 0.0 (128, 128, 3)
        1 0.1 (128, 128, 3)
    """

    def __init__(self, path: StrPath, report: Callable[[str], object] = warnings.warn) -> None:
        self.path, self._report = Path(path), report
        with self._opened() as stream:
            self.fps = float(stream.guessed_rate or stream.average_rate or _UNSTATED_FPS)
            self.frame_count = round((stream.container.duration or 0) / 1e6 * self.fps)
            with closing(_decoded(stream, Timeline(stream, self.fps))) as pictures:
                first = next(pictures, None)
            if first is None:
                raise self._unreadable()
            self._take_shape(first, float(stream.sample_aspect_ratio or 1))

    def __iter__(self) -> Generator[Frame, None, None]:
        faults: list[str] = []
        yield from read_ahead(self._frames(faults), _FRAMES_AHEAD)
        for fault in faults:
            self._report(f"{self.path} {fault}")

    def _take_shape(self, picture: Any, pixel_aspect: float) -> None:
        width, height = max(1, round(picture.width * pixel_aspect)), picture.height
        if width * height > MOST_PIXELS:
            raise InputError(f"{self.path} {TOO_LARGE} in a frame")
        self._unturned_size = width, height
        self._transposed, self._flip = _orientation(picture)
        stretch = width / picture.width
        self.size = (height, width) if self._transposed else (width, height)
        self.stretch = (1.0, stretch) if self._transposed else (stretch, 1.0)

    def _frames(self, faults: list[str]) -> Generator[Frame, None, None]:
        from av.video.reformatter import VideoReformatter

        converter = VideoReformatter()
        with self._opened() as stream:
            timeline, stated = Timeline(stream, self.fps), _stated_seconds(stream)
            for picture in _decoded(stream, timeline):
                rgb = converter.reformat(picture, *self._unturned_size, "rgb24", threads=1)
                # The decoder may still need a picture that was RGB from the start.
                pixels: Any = np.array(rgb.to_ndarray(), order="C", copy=rgb is picture or None)
                pixels = cv2.transpose(pixels) if self._transposed else pixels
                pixels = pixels if self._flip is None else cv2.flip(pixels, self._flip)
                yield Frame(pixels, *timeline.place(picture))
        self.frame_count = timeline.finish()
        if timeline.damaged:
            faults.append(timeline.describe_damage())
        if timeline.reached < stated - _SLACK_SECONDS - 1 / self.fps:
            faults.append(f"breaks off after {timeline.reached:.1f} of its {stated:.1f} seconds")

    @contextmanager
    def _opened(self) -> Iterator[Any]:
        import av

        try:
            # FFmpeg gets an open file and no protocol, so neither a name such as `rtsp:x` nor a
            # playlist inside the file can make it open anything else.
            with (
                self.path.absolute().open("rb") as file,
                av.open(
                    file, "r", container_options={"protocol_whitelist": "none"}, buffer_size=2**18
                ) as container,
            ):
                stream: Any = container.streams.best("video")
                if not stream or not stream.codec_context or container.format.name in _TEXT_FORMATS:
                    raise self._unreadable()
                stream.codec_context.options = {"max_pixels": str(MOST_PIXELS)}
                if stream.codec_context.name == "h264":
                    # With threads it stops concealing and flagging damage, and is rarely quicker.
                    stream.codec_context.thread_count = 1
                yield stream
        except av.FFmpegError:
            raise self._unreadable() from None
        except OSError as error:
            raise InputError(f"{self.path} cannot be read ({error.strerror})") from None

    def _unreadable(self) -> InputError:
        return InputError(f"{self.path} is not a video that can be read")


def _decoded(stream: Any, timeline: Timeline) -> Generator[Any, None, None]:
    """The pictures that decode, in the order that they are shown."""
    import av

    # Sound is read too: the stated length is that of the longest stream.
    timed = [x for x in stream.container.streams if x.type in ("video", "audio", "subtitle")]
    try:
        for packet in stream.container.demux(*timed):
            timeline.reach(packet)
            if packet.stream.index == stream.index and packet.size:
                timeline.expect(packet)
                try:
                    yield from packet.decode()
                except av.FFmpegError:
                    timeline.fail(packet)
    except av.FFmpegError:
        timeline.fail(None)
    try:
        yield from stream.decode(None)
    except av.FFmpegError:
        timeline.fail(None)


def _stated_seconds(stream: Any) -> float:
    container = stream.container
    if container.format.name == "avi":
        # FFmpeg shortens a cut AVI's duration to fit the file, but leaves its count of frames.
        return float(stream.frames * stream.time_base)
    stated = container.duration_estimation_method == "stream"
    return (container.duration or 0) / 1e6 if stated else 0


def _orientation(picture: Any) -> tuple[bool, int | None]:
    """Whether the display matrix transposes a picture, and OpenCV's code for the flip after it."""
    matrix = picture.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return False, None
    # It sends (x, y) to (ax + cy, bx + dy).
    a, b, _, c, d = np.frombuffer(matrix, np.int32)[:5].tolist()
    transposed = abs(b) > abs(a)
    reverses = (c < 0, b < 0) if transposed else (a < 0, d < 0)
    return transposed, {(True, False): 1, (False, True): 0, (True, True): -1}.get(reverses)
