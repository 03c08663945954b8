"""Decides in which frames of a video the finder runs."""

import math

import cv2
import numpy as np

from keras_partcrf.geometry import overlaps

# The seconds from one search to the next.
_AFTER_A_LOSS = 0.1
_WHILE_BUSY = 0.2
_WHILE_ALL_MOVES = 1.0
_WHILE_STILL = 2.0

_RECENT_SECONDS = 1.0
_CROSSING = 0.15  # The overlap of two boxes.
_THUMBNAIL = 48
_CHANGED_LEVELS = 20
_SOMETHING_MOVES, _ALL_MOVES = 0.003, 0.15  # Shares of the thumbnail.


class Lookout:
    """Asks for a search soon if subjects cross or get lost, or something else moves."""

    def __init__(self) -> None:
        self._searched = self._lost = -math.inf
        self._thumbnail = np.zeros((_THUMBNAIL, _THUMBNAIL, 3), np.uint8)
        self._explained = np.zeros((_THUMBNAIL, _THUMBNAIL), bool)

    def note_loss(self, time: float) -> None:
        self._lost = time

    def note_search(self, pixels: np.ndarray, time: float) -> None:
        self._searched, self._thumbnail = time, _thumbnail(pixels)
        self._explained[:] = False

    def wants_search(self, pixels: np.ndarray, time: float, boxes: np.ndarray, full: bool) -> bool:
        """`boxes` are those of the subjects in view, and `full` says that no other can come."""
        scale = np.tile(_THUMBNAIL / np.array(pixels.shape[1::-1]), 2)
        for x, y, width, height in boxes * scale:
            rows = slice(max(int(y - height / 8), 0), max(int(y + height * 9 / 8) + 2, 0))
            columns = slice(max(int(x - width / 4), 0), max(int(x + width * 5 / 4) + 2, 0))
            self._explained[rows, columns] = True

        waited = time - self._searched + 1e-6
        if waited >= _WHILE_STILL or waited < 0:
            return True
        if time - self._lost < _RECENT_SECONDS:
            return waited >= _AFTER_A_LOSS
        if waited < _WHILE_BUSY:
            return False
        if (np.triu(overlaps(boxes[:, None], boxes), 1) > _CROSSING).any():
            return True
        if full:
            return waited >= _WHILE_ALL_MOVES
        changed = cv2.absdiff(_thumbnail(pixels), self._thumbnail).max(axis=-1) > _CHANGED_LEVELS
        share = (changed & ~self._explained).mean()
        # With nobody to follow, searching is all that there is to do.
        camera_moves = share > _ALL_MOVES and len(boxes) > 0
        return bool(waited >= _WHILE_ALL_MOVES if camera_moves else share > _SOMETHING_MOVES)


def _thumbnail(pixels: np.ndarray) -> np.ndarray:
    sampled = cv2.resize(pixels, (2 * _THUMBNAIL, 2 * _THUMBNAIL))
    return cv2.resize(sampled, (_THUMBNAIL, _THUMBNAIL), interpolation=cv2.INTER_AREA)
