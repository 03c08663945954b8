"""Times the tf.data pipeline beside an OpenCV loader: `python -m benchmarks.pipeline`."""

import os
import tempfile
from concurrent.futures import ThreadPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import cv2
import numpy as np

from benchmarks.opencv_loader import load_batch
from benchmarks.timing import best_times, print_table

BATCH = 16


def compare(folder: Path, processes, side: int, crop_size: int, count: int) -> list[object]:
    from benchmarks.inputs import pose_set
    from keras_partcrf import data, models
    from keras_partcrf.spec import PoseSpec

    poses, map_size = pose_set(folder, count, side), crop_size * 2 // 7
    spec = PoseSpec(poses.skeleton, crop_size, map_size, sigma=models.joint_sigma(map_size))
    dataset = data.batches(poses, spec, BATCH)
    layout = crop_size, map_size, poses.skeleton.mirror_order(), np.array(poses.skeleton.limb_ends)
    parts = (poses[start : start + BATCH] for start in range(0, count, BATCH))
    jobs = [(x.paths, x.keypoints, x.boxes, layout, seed) for seed, x in enumerate(parts)]
    with ThreadPoolExecutor(os.cpu_count()) as threads:
        work = {
            "threads": lambda: sum(1 for _ in threads.map(load_batch, jobs)),
            "processes": lambda: sum(1 for _ in processes.imap(load_batch, jobs)),
            "pipeline": lambda: sum(1 for _ in dataset),
        }
        *peers, ours = (1e3 * count / time for time in best_times(work).values())
    return [f"{side} x {side}", crop_size, *peers, ours, ours / max(peers)]


def main() -> None:
    cv2.setNumThreads(1)  # Its samples run side by side instead.
    rows = []
    # The workers start before TensorFlow does, which makes forking safe.
    with get_context("fork").Pool() as processes:
        for case in (200, 112, 3200), (200, 168, 3200), (1000, 168, 480):
            with tempfile.TemporaryDirectory() as folder:
                rows.append(compare(Path(folder), processes, *case))
    header = ["OpenCV, threads", "OpenCV, processes", "Pipeline", "Speed-up"]
    print_table(["Samples a second: picture", "Crop", *header], rows)


if __name__ == "__main__":
    main()
