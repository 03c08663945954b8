"""Makes up a lab's data: `python beetles.py FOLDER`.

It writes `clip.mp4`, in which three like beetles wander, touch and cross, `truth.npy` with their
[frames, beetles, joints, 2] points, and 20 labelled frames of another such clip in `labels/`.
"""

import json
import sys
from pathlib import Path

import cv2
import numpy as np

SIDE, FPS = 512, 25
# Each joint's place along and across the body, in pixels.
JOINTS = {
    "head": (26, 0),
    "thorax": (6, 0),
    "tail": (-28, 0),
    "forelegL": (24, -20),
    "forelegR": (24, 20),
    "hindlegL": (-20, -23),
    "hindlegR": (-20, 23),
}


def walk(frames: int, count: int, rng: np.random.Generator) -> np.ndarray:
    """[frames, count, joints, 2]. Each beetle turns towards the middle, where their paths cross."""
    places, headings = rng.uniform(90, SIDE - 90, (count, 2)), rng.uniform(0, 6.3, count)
    speeds, turning, poses = rng.uniform(2.5, 4.5, count), np.zeros(count), []
    for frame in range(frames):
        inwards = SIDE / 2 - places
        off_course = np.sin(np.arctan2(inwards[:, 1], inwards[:, 0]) - headings)
        turning = 0.9 * turning + rng.normal(0, 0.012, count)
        headings += turning + 0.1 * off_course * (np.linalg.norm(inwards, axis=1) / 150) ** 2
        along = np.stack([np.cos(headings), np.sin(headings)], axis=1)
        places += speeds[:, None] * along
        body = np.tile(np.float32(list(JOINTS.values())), (count, 1, 1))
        body[:, 3:, 0] += 6 * np.sin(frame * speeds[:, None] / 5) * [1, -1, -1, 1]
        poses.append(places[:, None] + body @ np.stack([along, along[:, ::-1] * [-1, 1]], axis=1))
    return np.array(poses)


def draw(poses: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    blotches = np.random.default_rng(0).integers(170, 225, (9, 9), np.uint8)
    frame = cv2.resize(blotches, (SIDE, SIDE), interpolation=cv2.INTER_CUBIC)
    for head, thorax, tail, *feet in np.round(16 * poses).astype(int):
        strokes = [(thorax, foot, 60, 2) for foot in feet]
        strokes += [(thorax, (thorax + 3 * tail) // 4, 40, 17), (thorax, head, 95, 9)]
        for start, end, shade, width in [*strokes, (head, head, 15, 11)]:
            cv2.line(frame, start.tolist(), end.tolist(), shade, width, cv2.LINE_AA, 4)
    return np.uint8(np.clip(frame + rng.normal(0, 3, frame.shape), 0, 255))


def write_labels(folder: Path, poses: np.ndarray, rng: np.random.Generator) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for number, frame in enumerate(poses):
        cv2.imwrite(str(folder / f"frame{number}.png"), draw(frame, rng))
    limbs = [[2, other] for other in (1, 3, 4, 5, 6, 7)]
    labels = {
        "images": [{"id": n, "file_name": f"frame{n}.png"} for n in range(len(poses))],
        "annotations": [
            {"image_id": n, "category_id": 1, "keypoints": np.insert(x, 2, 2, 1).ravel().tolist()}
            for n, frame in enumerate(poses)
            for x in frame
        ],
        "categories": [{"id": 1, "name": "beetle", "keypoints": list(JOINTS), "skeleton": limbs}],
    }
    (folder / "annotations.json").write_text(json.dumps(labels))


def write_project(folder: Path, frames: int = 500, count: int = 3, seed: int = 0) -> Path:
    rng = np.random.default_rng(seed)
    write_labels(folder / "labels", walk(600, count, rng)[::30], rng)
    poses = walk(frames, count, rng)
    np.save(folder / "truth.npy", poses)
    codec = cv2.VideoWriter.fourcc(*"mp4v")
    video = cv2.VideoWriter(str(folder / "clip.mp4"), codec, FPS, (SIDE, SIDE), isColor=False)
    for frame in poses:
        video.write(draw(frame, rng))
    video.release()
    return folder


if __name__ == "__main__":
    write_project(Path(sys.argv[1]))
