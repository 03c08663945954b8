"""Checks that memory stays flat as the work grows: `python -m benchmarks.memory`."""

import tempfile
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np

from benchmarks.inputs import pose_set
from benchmarks.timing import print_table, status_megabytes
from keras_partcrf import PoseEstimator, Skeleton, data, models
from keras_partcrf.spec import PoseSpec


def one_pass(pictures: int) -> float:
    with tempfile.TemporaryDirectory() as folder:
        poses = pose_set(Path(folder), pictures)
        for _ in data.batches(poses, PoseSpec(poses.skeleton, 112, 32)):
            pass
    return status_megabytes("VmHWM")


def many_calls() -> list[list[object]]:
    """A tiny network, so that the calls are quick and a leak stands out."""
    tiny = models.build("base", Skeleton("abc"), trunk="paper", crop_size=32, width=8)
    estimator, random, rows = PoseEstimator(tiny), np.random.default_rng(0), []
    for call in range(1, 10_001):
        picture = np.zeros((*random.integers(20, 600, 2), 3), np.uint8)
        estimator.predict(picture, None if call % 100 == 1 else random.uniform(1, 300, 4))
        if call in (1000, 5000, 10_000):
            rows.append([call, status_megabytes("VmRSS")])
    return rows


def main() -> None:
    counts = [10_000, 100_000]
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as fresh:
        rows = list(zip(counts, fresh.map(one_pass, counts), strict=True))
    print_table(["Pictures in one pass of the pipeline", "Peak MB"], rows)
    print_table(["Estimator calls, each of another size", "Resident MB"], many_calls())


if __name__ == "__main__":
    main()
