"""Draws a data set of stick figures in COCO's format: `python stick_figures.py FOLDER`.

It lets the demo, the tests and the benchmarks train with nothing to download.
"""

import json
import sys
from pathlib import Path

import cv2
import numpy as np

# Each joint's parent, and the length and range of directions (degrees from up) of its bone.
BONES = {
    "neck": ("pelvis", 0.32, (-15, 15)),
    "head": ("neck", 0.14, (-30, 30)),
    "left_elbow": ("neck", 0.2, (50, 160)),
    "left_hand": ("left_elbow", 0.18, (0, 180)),
    "right_elbow": ("neck", 0.2, (-160, -50)),
    "right_hand": ("right_elbow", 0.18, (-180, 0)),
    "left_foot": ("pelvis", 0.42, (135, 172)),
    "right_foot": ("pelvis", 0.42, (-172, -135)),
}
JOINTS = ["pelvis", *BONES]
# Mirrored bones share a colour, so that a mirrored picture is still a true one.
COLOURS = {
    "neck": (240, 240, 240),
    "head": (60, 220, 250),
    "elbow": (60, 60, 240),
    "hand": (60, 220, 60),
    "foot": (240, 140, 40),
}


def draw_figure(picture: np.ndarray, pelvis: np.ndarray, height: float, rng: np.random.Generator):
    """Draws a figure in a random pose, and returns its [J, 2] joints."""
    points = {"pelvis": np.asarray(pelvis, float)}
    for name, (parent, length, directions) in BONES.items():
        angle = np.radians(rng.uniform(*directions))
        points[name] = points[parent] + height * length * np.array([np.sin(angle), -np.cos(angle)])
        start, end = (np.round(16 * points[x]).astype(int).tolist() for x in (parent, name))
        colour = COLOURS[name.split("_")[-1]]
        cv2.line(picture, start, end, colour, round(height / 20), cv2.LINE_AA, shift=4)
    return np.array([points[name] for name in JOINTS])


def backdrop(width: int, height: int, rng: np.random.Generator) -> np.ndarray:
    blotches = rng.integers(0, 120, (5, 5, 3), np.uint8)
    return cv2.resize(blotches, (width, height), interpolation=cv2.INTER_CUBIC)


def write_set(folder: Path, count: int = 600, side: int = 128, seed: int = 0) -> Path:
    rng = np.random.default_rng(seed)
    (folder / "images").mkdir(parents=True, exist_ok=True)
    images, annotations = [], []
    for number in range(1, count + 1):
        picture, name = backdrop(side, side, rng), f"figure{number:04}.jpg"
        pelvis = side * rng.uniform(0.45, 0.55, 2)
        joints = draw_figure(picture, pelvis, side * rng.uniform(0.6, 0.9), rng).round(2)
        cv2.imwrite(str(folder / "images" / name), picture)
        images.append({"id": number, "file_name": name, "width": side, "height": side})
        annotations.append(
            {
                "id": number,
                "image_id": number,
                "category_id": 1,
                "keypoints": [value for x, y in joints.tolist() for value in (x, y, 2)],
                "bbox": [*joints.min(axis=0), *np.ptp(joints, axis=0)],
            }
        )
    limbs = [[JOINTS.index(bone[0]) + 1, JOINTS.index(name) + 1] for name, bone in BONES.items()]
    categories = [{"id": 1, "name": "figure", "keypoints": JOINTS, "skeleton": limbs}]
    labels = {"images": images, "annotations": annotations, "categories": categories}
    (folder / "annotations.json").write_text(json.dumps(labels))
    return folder


if __name__ == "__main__":
    write_set(Path(sys.argv[1]))
