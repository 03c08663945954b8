"""The model card's figures: `python -m benchmarks.accuracy DATA [TABLE...]`.

DATA holds the folders `lsp`, `mpii`, `coco_people` and `walkers`.
"""

import sys
from pathlib import Path

import numpy as np

from benchmarks.timing import print_table
from keras_partcrf import PoseEstimator, data, evaluation
from keras_partcrf.estimator import Poses
from keras_partcrf.evaluation import evaluate
from keras_partcrf.io.images import read_image


def given_boxes(estimator: PoseEstimator, labels: data.PoseSet) -> evaluation.Report:
    found = estimator.predict(labels.paths, labels.boxes)
    return evaluate(labels, found.keypoints, found.joints, found.instance_scores)


def own_scores(labels: data.PoseSet, found: Poses) -> np.ndarray:
    """Each person's own PCK."""
    rows = enumerate(found.keypoints)
    return np.array([evaluate(labels.take(row), x[None], found.joints).mean for row, x in rows])


def stage_scores(estimator: PoseEstimator, labels: data.PoseSet) -> dict[str, np.ndarray]:
    stages = estimator.predict_stages(labels.paths, labels.boxes)
    return {stage: own_scores(labels, found) for stage, found in stages.items()}


def bootstrap_interval(gains: np.ndarray) -> str:
    """The 95% interval of the mean gain, over people drawn anew."""
    resampled = np.random.default_rng(0).choice(gains, (2000, len(gains))).mean(axis=1)
    return "{:+.2f} to {:+.2f}".format(*np.percentile(resampled, [2.5, 97.5]))


def boxes(folder: Path) -> None:
    lsp, mpii, coco = (data.load(folder / x, "test") for x in ("lsp", "mpii", "coco_people"))
    rows = []
    for name in "base", "fast":
        reports = [given_boxes(PoseEstimator.load(name), x) for x in (lsp, mpii, coco)]
        limbs = [
            x for joint, x in reports[0].per_joint.items() if joint not in ("neck", "head_top")
        ]
        rows.append([name, *(report.mean for report in reports), float(np.mean(limbs))])
    print_table(["Given boxes", "LSP PCK", "MPII PCKh", "COCO AP", "LSP's 12 limb joints"], rows)


def unaided(folder: Path) -> None:
    labels = data.load(folder / "coco_people", "test")
    truth, rows = np.loadtxt(folder / "walkers" / "campus_tracks.txt", delimiter=","), []
    truth[:, 0] -= 1
    for name in "base", "fast":
        estimator = PoseEstimator.load(name)
        print(evaluation.evaluate_detections(labels, evaluation.detect_all(estimator, labels)))
        tracks = evaluation.track_rows(estimator.track(folder / "walkers" / "campus.mp4"))
        rows.append([name, evaluation.identity_f1(truth, tracks, overlap=0.4)])
    print_table(["TUD-Campus", "Identity F1"], rows)


def views(folder: Path) -> None:
    estimator = PoseEstimator.load("base", mirror=True, scales=(0.85, 1, 1.15))
    report = given_boxes(estimator, data.load(folder / "lsp", "test"))
    print_table(["LSP test", "PCK@0.2"], [["Mirrored, at three scales", f"{report.mean:.2f}"]])


def turned(folder: Path) -> None:
    """Every fourth test image of LSP, on its side and upside down."""
    labels, rows = data.load(folder / "lsp", "test")[::4], []
    estimator, images = PoseEstimator.load("fast"), list(map(read_image, labels.paths))
    for quarters in 0, 1, 2:
        points = []
        for image in images:
            image = np.ascontiguousarray(np.rot90(image, quarters))
            size = np.array(image.shape[1::-1])
            (pose,) = estimator.predict(image, np.r_[0.1 * size - 0.5, 0.8 * size]).keypoints
            for _ in range(quarters):
                pose, size = np.c_[size[1] - 1 - pose[:, 1], pose[:, 0]], size[::-1]
            points.append(pose)
        rows.append([90 * quarters, evaluate(labels, points, estimator.skeleton.joints).mean])
    print_table(["`fast`, degrees", "LSP PCK"], rows)


def stages(folder: Path) -> None:
    """On the Keras runtime, so that it also compares the two."""
    estimator = PoseEstimator.load("base", runtime="keras")
    scores = stage_scores(estimator, data.load(folder / "lsp", "test"))
    *_, before, last = scores.values()
    rows = [[f"LSP PCK after {stage}", f"{each.mean():.2f}"] for stage, each in scores.items()]
    rows.append(["The last step, 95% bootstrap", bootstrap_interval(last - before)])
    coco = given_boxes(estimator, data.load(folder / "coco_people", "test"))
    print_table(["`base` on Keras", ""], [*rows, ["COCO AP, given boxes", coco.mean]])


def main(folder: str, *names: str) -> None:
    tables = {table.__name__: table for table in (boxes, unaided, views, turned, stages)}
    for name in names or tables:
        tables[name](Path(folder))


if __name__ == "__main__":
    main(*sys.argv[1:])
