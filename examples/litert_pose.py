"""A pose from LiteRT, with no TensorFlow: `python litert_pose.py MODEL.tflite PICTURE`.

It needs `pip install ai-edge-litert opencv-python-headless`.
"""

import os
import sys

import cv2
import numpy as np
from ai_edge_litert.interpreter import Interpreter


class LiteRTPose:
    def __init__(self, path: str) -> None:
        self.interpreter = Interpreter(path, num_threads=min(os.cpu_count() or 1, 4))
        self.interpreter.allocate_tensors()
        (self.input,), (self.output,) = (
            self.interpreter.get_input_details(),
            self.interpreter.get_output_details(),
        )

    def __call__(self, rgb: np.ndarray, box: np.ndarray) -> np.ndarray:
        """[J, 3] of x, y and score, for a box (x, y, width, height) that hugs the person."""
        size = int(self.input["shape"][1])
        step = 1.25 * max(box[2:]) / size
        origin = box[:2] + box[2:] / 2 - step * (size - 1) / 2
        # Sampling finely and then averaging keeps a large person from aliasing.
        fine = min(max(round(step), 1), 4)
        start = origin - step * (fine - 1) / (2 * fine)
        matrix = np.column_stack([np.eye(2) * step / fine, start])
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        crop = cv2.warpAffine(rgb, matrix, (size * fine, size * fine), flags=flags)
        crop = cv2.resize(crop, (size, size), interpolation=cv2.INTER_AREA)
        # Black beside the box tells the person from a neighbour.
        beside = np.abs(np.arange(size) - (size - 1) / 2) * step - max(box[2:]) / 8
        crop[:, beside > box[2] / 2] = crop[beside > box[3] / 2] = 0
        self.interpreter.set_tensor(self.input["index"], np.float32(crop[None]))
        self.interpreter.invoke()
        pose = self.interpreter.get_tensor(self.output["index"])[0]
        pose[:, :2] = origin + step * pose[:, :2]
        return pose


if __name__ == "__main__":
    picture = cv2.imread(sys.argv[2], cv2.IMREAD_COLOR_RGB)
    extent = np.array(picture.shape[1::-1])
    print(LiteRTPose(sys.argv[1])(picture, np.r_[0.1 * extent, 0.8 * extent]).round(2))
