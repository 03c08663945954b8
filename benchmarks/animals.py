"""Scores a trained model's tracks: `python -m benchmarks.animals RUN CLIP TRUTH [FIRST_FRAME]`.

TRUTH is a SLEAP project with every frame labelled, or the `truth.npy` of `examples/beetles.py`.
Frames before FIRST_FRAME count for identities alone. So do those that `few.slp` beside it labels.
"""

import sys
import time
from pathlib import Path

import numpy as np
from scipy.optimize import linear_sum_assignment

from benchmarks.timing import print_table
from keras_partcrf import PoseEstimator

TOLERANCE = 5.5


def read_truth(path: Path) -> tuple[np.ndarray, list[int]]:
    """[frames, animals, joints, 2], and the frames that were trained on."""
    if path.suffix == ".npy":
        return np.load(path), []
    import sleap_io

    trained = sleap_io.load_slp(str(path.with_name("few.slp")))
    return sleap_io.load_slp(str(path)).numpy(), [frame.frame_idx for frame in trained]


def main(run: str, clip: str, truth_file: str, first_frame: str = "0") -> None:
    truth, trained = read_truth(Path(truth_file))
    errors, owners = np.full(truth.shape[:3], np.inf), np.full(truth.shape[:2], -1)
    estimator, start = PoseEstimator.load(run), time.perf_counter()
    frames = list(estimator.track(clip, max_instances=truth.shape[1]))
    speed = len(frames) / (time.perf_counter() - start)
    for poses, labels in zip(frames, truth, strict=True):
        gaps = np.linalg.norm(labels[:, None] - poses.keypoints, axis=-1)
        rows, columns = linear_sum_assignment(np.nan_to_num(gaps).mean(axis=-1))
        errors[poses.frame, rows] = gaps[rows, columns]
        owners[poses.frame, rows] = poses.track_ids[columns]
    scored = np.isfinite(truth[..., 0])
    scored[: int(first_frame)] = scored[trained] = False
    rows = [
        [f"Points within {TOLERANCE} px, %", 100 * np.mean(errors[scored] <= TOLERANCE)],
        ["Median error, px", float(np.median(errors[scored]))],
        ["Animals missed, of all frames'", f"{np.sum(owners < 0)} of {owners.size}"],
        ["Changes of identity", sum(np.count_nonzero(np.diff(x[x >= 0])) for x in owners.T)],
        ["Frames a second", speed],
    ]
    print_table([Path(clip).name, ""], rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
