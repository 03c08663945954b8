"""The model card's figures: `python -m benchmarks.accuracy DATA MODEL [TABLE...]`.

DATA holds the folders `lsp` and `mpii`.
"""

import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.timing import print_table
from keras_partcrf import PoseEstimator, data, export
from keras_partcrf.estimator import Poses
from keras_partcrf.evaluation import evaluate
from keras_partcrf.io.images import read_image

DRAWING_THRESHOLD = 0.3


def score(labels: data.PoseSet, found: Poses) -> float:
    return evaluate(labels, found.keypoints, found.joints).mean


def own_scores(labels: data.PoseSet, found: Poses) -> np.ndarray:
    """Each person's own PCK."""
    rows = enumerate(found.keypoints)
    return np.array([evaluate(labels[[row]], x[None], found.joints).mean for row, x in rows])


def stage_scores(estimator: PoseEstimator, labels: data.PoseSet) -> dict[str, np.ndarray]:
    stages = estimator.predict_stages(labels.paths, labels.boxes)
    return {stage: own_scores(labels, found) for stage, found in stages.items()}


def bootstrap_interval(gains: np.ndarray) -> str:
    """The 95% interval of the mean gain, over people drawn anew."""
    resampled = np.random.default_rng(0).choice(gains, (2000, len(gains))).mean(axis=1)
    return "{:+.2f} to {:+.2f}".format(*np.percentile(resampled, [2.5, 97.5]))


def stages(folder: Path, estimator: PoseEstimator) -> None:
    scores = stage_scores(estimator, data.load(folder / "lsp", "test"))
    *_, detector, crf = scores.values()
    rows = [[stage, f"{each.mean():.2f}"] for stage, each in scores.items()]
    rows.append(["The CRF's step, 95% bootstrap", bootstrap_interval(crf - detector)])
    print_table(["LSP test, after", "PCK@0.2"], rows)


def finding(folder: Path, estimator: PoseEstimator) -> None:
    labels = data.load(folder / "mpii", "test")
    boxed = estimator.predict(labels.paths, labels.boxes)
    alone = np.array([np.sum(labels.paths == path) == 1 for path in labels.paths])
    searched = estimator.predict(labels.paths[alone])
    rows = [
        [f"All {len(labels)} people, given boxes", score(labels, boxed)],
        [
            f"The {alone.sum()} who are labelled alone, given boxes",
            score(labels[alone], replace(boxed, keypoints=boxed.keypoints[alone])),
        ],
        ["The same, with no box", score(labels[alone], searched)],
    ]
    print_table(["MPII validation", "PCKh@0.5"], rows)


def waists(folder: Path, estimator: PoseEstimator) -> None:
    """Every eighth picture of someone upright, cut at the hips and given with no box."""
    labels = data.load(folder / "lsp", "test")

    def columns(joints: tuple[str, ...], kind: str) -> list[int]:
        return [joints.index(f"{side}_{kind}") for side in ("left", "right")]

    shoulders, hips, ankles = (
        labels.keypoints[:, columns(labels.skeleton.joints, kind), 1]
        for kind in ("shoulder", "hip", "ankle")
    )
    waist = hips.mean(axis=1).astype(int)
    rows = np.flatnonzero((shoulders.max(axis=1) < waist) & (ankles.min(axis=1) > waist))[::8]
    found = estimator.predict(read_image(labels.paths[row])[: waist[row]] for row in rows)
    hidden = found.scores[:, columns(found.joints, "ankle")] < DRAWING_THRESHOLD
    shares = [100 * hidden.mean(), 100 * found.found.mean()]
    print_table(["Cut at the waist", "Ankles not drawn, %", "Found, %"], [[len(rows), *shares]])


def litert(folder: Path, estimator: PoseEstimator) -> None:
    from examples.litert_pose import LiteRTPose

    labels, rows = data.load(folder / "lsp", "test"), []
    pictures = list(map(read_image, labels.paths))
    with tempfile.TemporaryDirectory() as out:
        for path in export.export_litert(estimator.model, out)[:2]:
            poses = np.array(list(map(LiteRTPose(str(path)), pictures, labels.boxes)))
            report = evaluate(labels, poses[..., :2], estimator.skeleton.joints)
            limbs = [x for name, x in report.per_joint.items() if name not in ("neck", "head_top")]
            rows.append([path.name, path.stat().st_size / 1e6, report.mean, np.mean(limbs)])
    print_table(["LiteRT", "MB", "LSP test PCK@0.2", "On BlazePose's 12 joints"], rows)


def main(folder: str, model: str, *names: str) -> None:
    tables = {table.__name__: table for table in (stages, finding, waists, litert)}
    estimator = PoseEstimator.load(model)
    for name in names or tables:
        tables[name](Path(folder), estimator)


if __name__ == "__main__":
    main(*sys.argv[1:])
