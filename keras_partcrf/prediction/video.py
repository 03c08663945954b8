"""Reads and writes video, a frame at a time."""

import errno
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np

from keras_partcrf.errors import InputError
from keras_partcrf.io.files import written_whole


class Video:
    """A video file. Iterating gives its upright RGB frames."""

    def __init__(self, path: Path) -> None:
        self.path = path
        # An absolute path is never mistaken for an address or a camera.
        self._capture = cv2.VideoCapture(str(path.absolute()), cv2.CAP_FFMPEG)
        readable, self._first = self._capture.read()
        if not readable:
            raise InputError(f"{path} is not a video that can be read")
        self.size = self._first.shape[1], self._first.shape[0]
        self.fps = self._capture.get(cv2.CAP_PROP_FPS) or 25.0
        self.stated_frames = max(int(self._capture.get(cv2.CAP_PROP_FRAME_COUNT)), 0)

    def __iter__(self) -> Iterator[np.ndarray]:
        readable, frame = True, self._first
        while readable:
            self._seconds_read = self._capture.get(cv2.CAP_PROP_POS_MSEC) / 1000 + 1 / self.fps
            yield cv2.cvtColor(frame, cv2.COLOR_BGR2RGB)
            readable, frame = self._capture.read()
        self._capture.release()

    def require_whole(self) -> None:
        """After reading: the stated length is often an estimate, so only a large gap counts."""
        stated = self.stated_frames / self.fps
        if self._seconds_read < 0.9 * stated - 1:
            raise InputError(
                f"{self.path} breaks off after {self._seconds_read:.1f} of its {stated:.1f} seconds"
            )


@contextmanager
def video_writer(path: Path, like: Video) -> Iterator[Callable[[np.ndarray], object]]:
    """Gives a function that adds an RGB frame to an MP4 file."""
    with written_whole(path) as draft:
        codec = cv2.VideoWriter.fourcc(*"mp4v")
        writer = cv2.VideoWriter(str(draft.absolute()), cv2.CAP_FFMPEG, codec, like.fps, like.size)
        try:
            yield lambda frame: writer.write(cv2.cvtColor(frame, cv2.COLOR_RGB2BGR))
        finally:
            writer.release()
        # OpenCV reports no errors in writing, but an MP4 opens only if its end was written.
        if not cv2.VideoCapture(str(draft.absolute()), cv2.CAP_FFMPEG).isOpened():
            raise OSError(errno.EIO, "Could not write the video. Is the disk full?", str(path))
