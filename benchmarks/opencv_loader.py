"""The pipeline's peer: the same crops, colours and targets, in plain OpenCV and NumPy."""

import cv2
import numpy as np

LUMA = np.float32([0.299, 0.587, 0.114])


def load_batch(job: tuple) -> tuple[np.ndarray, ...]:
    paths, keypoints, boxes, layout, seed = job
    random = np.random.default_rng(seed)
    samples = [_sample(*row, *layout, random) for row in zip(paths, keypoints, boxes, strict=True)]
    return tuple(map(np.stack, zip(*samples, strict=True)))


def _sample(path, joints, box, size, map_size, mirror_order, limbs, random) -> tuple:
    picture = cv2.imread(path, cv2.IMREAD_COLOR_RGB)
    side = 1.25 * box[2:].max()
    centre = box[:2] + box[2:] / 2 + random.uniform(-0.05, 0.05, 2) * side
    zoom = random.uniform(0.8, 1.2) * size / side
    if zoom < 0.5:  # Shrinking first keeps a large picture from aliasing.
        picture = cv2.resize(picture, None, None, zoom, zoom, cv2.INTER_AREA)
        joints, centre, zoom = (joints + 0.5) * zoom - 0.5, (centre + 0.5) * zoom - 0.5, 1.0
    matrix = cv2.getRotationMatrix2D(tuple(centre), random.uniform(-25, 25), zoom)
    matrix[:, 2] += (size - 1) / 2 - centre
    if random.random() < 0.5:
        matrix[0] = [0, 0, size - 1] - matrix[0]
        joints = joints[mirror_order]
    brightness, contrast, saturation = random.uniform(0.8, 1.2, 3)
    linear = brightness * contrast * (saturation * np.eye(3) + (1 - saturation) * LUMA)
    offset = 128 * brightness * (1 - contrast) + random.normal(0, 2, 3)
    crop = cv2.warpAffine(picture, matrix, (size, size))
    crop = cv2.transform(crop, np.column_stack([linear, offset]))
    joints = np.float32(joints @ matrix[:, :2].T + matrix[:, 2])
    return crop, joints, _targets((joints + 0.5) * map_size / size - 0.5, map_size, limbs)


def _targets(joints: np.ndarray, size: int, limbs: np.ndarray) -> np.ndarray:
    start, end = joints[limbs[:, 0]], joints[limbs[:, 1]]
    length = np.linalg.norm(end - start, axis=1, keepdims=True) + 1e-6
    centres = np.vstack([joints, (start + end) / 2])
    axes = np.vstack([np.tile(np.float32([1, 0]), (len(joints), 1)), (end - start) / length])
    sigmas = np.vstack([np.full_like(joints, size / 32), length * np.float32([1, 0.35]) / 3])
    cells = np.arange(size, dtype="float32")
    x, y = cells[:, None] - centres[:, 0], cells[:, None, None] - centres[:, 1]
    along, across = axes / sigmas[:, :1], axes / sigmas[:, 1:]
    distance = (x * along[:, 0] + y * along[:, 1]) ** 2 + (y * across[:, 0] - x * across[:, 1]) ** 2
    return np.exp(np.maximum(-0.5 * distance, -40))
