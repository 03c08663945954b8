from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Poses:
    """N poses: a row for each box, or for each picture that was given no boxes.

    Attributes:
        keypoints: [N, J, 2] x and y in the upright picture's pixels.
        scores: [N, J] in [0, 1]. A joint that is out of view scores low.
        joints: The J names.
        image_index: [N] which picture each row is in.
        found: [N] False where nobody is there, and the keypoints are mere guesses.
    """

    keypoints: np.ndarray
    scores: np.ndarray
    joints: tuple[str, ...]
    image_index: np.ndarray
    found: np.ndarray

    def __len__(self) -> int:
        return len(self.keypoints)
