"""Writes H.264 in MP4, as every browser plays it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from typing import Any

import cv2

from keras_partcrf.io.files import written_whole
from keras_partcrf.io.video import Frame

_TICKS_A_SECOND = 600_000
# Slower presets make smaller files, but would cost more than the network does.
_ENCODER_OPTIONS = {"preset": "ultrafast", "crf": "23"}
# OpenCV converts by this matrix. Untold, a player would take another for a large frame.
_COLOUR_OPTIONS = {"colorspace": "smpte170m", "color_range": "tv"}


@contextmanager
def video_writer(
    path: Path, size: tuple[int, int], fps: float
) -> Iterator[Callable[[Frame], None]]:
    """Gives a function that adds a frame at its own time. An odd side gains a row or a column."""
    import av

    extra_x, extra_y = size[0] % 2, size[1] % 2
    time_base = Fraction(1, _TICKS_A_SECOND)
    durations: dict[int, int] = {}
    last_tick = -1

    def write(frame: Frame) -> None:
        nonlocal last_tick
        pixels = frame.pixels
        if extra_x or extra_y:
            pixels = cv2.copyMakeBorder(pixels, 0, extra_y, 0, extra_x, cv2.BORDER_REPLICATE)
        # Several times quicker than FFmpeg's own conversion.
        planes: Any = cv2.cvtColor(pixels, cv2.COLOR_RGB2YUV_I420)
        picture = av.VideoFrame.from_numpy_buffer(planes, "yuv420p")
        last_tick = max(round(frame.time * _TICKS_A_SECOND), last_tick + 1)
        picture.pts, picture.time_base = last_tick, time_base
        durations[last_tick] = round((frame.duration or 1 / fps) * _TICKS_A_SECOND)
        encode(picture)

    def encode(picture: Any) -> None:
        for packet in stream.encode(picture):
            packet.duration = durations.pop(packet.pts)
            container.mux(packet)

    with (
        _as_os_error(),
        written_whole(path) as draft,
        av.open(draft.absolute(), "w", "mp4", {"movflags": "faststart"}) as container,
    ):
        rate = Fraction(fps).limit_denominator(1001)
        stream: Any = container.add_stream("libx264", rate, _ENCODER_OPTIONS | _COLOUR_OPTIONS)
        codec = stream.codec_context
        codec.width, codec.height = size[0] + extra_x, size[1] + extra_y
        codec.pix_fmt, codec.time_base, codec.thread_type = "yuv420p", time_base, "FRAME"
        yield write
        encode(None)


@contextmanager
def _as_os_error() -> Iterator[None]:
    """An encoder that refuses a frame fails like a disk that does."""
    import av

    try:
        yield
    except av.FFmpegError as error:
        raise OSError(error.errno, error.strerror) from None
