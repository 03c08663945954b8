"""Score a model, or a file of predictions, against labels."""

from __future__ import annotations

import argparse
import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from keras_partcrf.cli.options import add_model, add_views
from keras_partcrf.errors import InputError

if TYPE_CHECKING:
    from keras_partcrf.data.pose_set import PoseSet
    from keras_partcrf.evaluation import Report


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("data", metavar="DATA", type=Path, help="a data set's folder or label file")
    source = parser.add_mutually_exclusive_group()
    add_model(source)
    source.add_argument("--predictions", metavar="FILE", help="COCO results JSON or a .mat file")
    add("--split", default="test", choices=("train", "test", "all"), help="default: test")
    add("--skeleton", metavar="FILE", help="a skeleton file, or lsp, mpii or coco")
    add("--metric", help="pck, pckh, flic, box, pcp or ap (default: the set's official one)")
    add("--json", action="store_true", help="print the report as JSON")
    add("--out", metavar="DIR", type=Path, help="write the report, curves and worst cases here")
    add("--stages", action="store_true", help="also score each stage of the model and its CRF")
    add_views(parser)


def run(arguments: argparse.Namespace) -> None:
    from keras_partcrf.data.loading import load
    from keras_partcrf.evaluation import evaluate

    _check(arguments)
    poses = load(arguments.data, arguments.split, arguments.skeleton)
    means = {}
    if arguments.predictions:
        poses, answer = _read(arguments, poses)
        report = evaluate(
            poses, answer.keypoints, answer.joints, None, arguments.metric, answer.detections
        )
    else:
        for stage, answer in _predict(arguments, poses).items():
            report = evaluate(
                poses, answer.keypoints, answer.joints, answer.scores, arguments.metric
            )
            means[stage] = report.to_dict()["mean"]
    summary, text = report.to_dict(), report.table()
    if arguments.stages:
        summary["stages"] = means
        width = max(map(len, means))
        text += "\n" + "".join(f"\n{name:<{width}}  {mean:6.2f}" for name, mean in means.items())
    print(json.dumps(summary) if arguments.json else text, flush=True)
    if arguments.out:
        (arguments.out / "report.json").write_text(json.dumps(summary, indent=2) + "\n")
        _draw(arguments.out, report, poses, answer)


def _check(arguments: argparse.Namespace) -> None:
    from keras_partcrf.evaluation.scoring import known_metric

    if arguments.metric:
        known_metric(arguments.metric)
    for option, default in ("stages", False), ("mirror", False), ("scales", [1.0]):
        if arguments.predictions and getattr(arguments, option) != default:
            raise InputError(f"--{option} needs a model to run, and does not go with --predictions")
    if arguments.out:
        try:
            arguments.out.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"--out {arguments.out}: {error.strerror}") from None


def _read(arguments: argparse.Namespace, poses: PoseSet) -> tuple[PoseSet, Any]:
    from keras_partcrf.data.loading import load
    from keras_partcrf.evaluation.predictions import RowCountError, read_predictions

    try:
        return poses, read_predictions(arguments.predictions, poses)
    except RowCountError:
        # Published MPII predictions follow this file's rows, whatever else its folder holds.
        official = arguments.data / "annot" / "gt_valid.mat"
        if not official.is_file():
            raise
    poses = load(official, arguments.split, arguments.skeleton)
    print(f"Scoring against {official}", file=sys.stderr)
    return poses, read_predictions(arguments.predictions, poses)


def _predict(arguments: argparse.Namespace, poses: PoseSet) -> dict[str, Any]:
    from keras_partcrf.data.checks import require_pictures
    from keras_partcrf.evaluation import evaluate

    # Faults in the labels are found before the model takes its time.
    require_pictures(poses)
    if arguments.metric:
        evaluate(poses, poses.keypoints, metric=arguments.metric)

    from keras_partcrf.estimator import PoseEstimator

    estimator = PoseEstimator.load(arguments.model, arguments.mirror, arguments.scales)
    paths = poses.paths.tolist()
    if arguments.stages:
        return estimator.predict_stages(paths, poses.boxes, progress=True)
    return {"model": estimator.predict(paths, boxes=poses.boxes, progress=True)}


def _draw(folder: Path, report: Report, poses: PoseSet, answer: Any) -> None:
    from keras_partcrf.drawing.reports import plot_curves, plot_worst_cases
    from keras_partcrf.evaluation import evaluate

    if not report.curves:
        report = evaluate(poses, answer.keypoints, answer.joints, metric="box")
    plot_curves(report).savefig(folder / "curves.png")
    if all(Path(path).is_file() for path in poses.paths):
        plot_worst_cases(report, poses, answer.keypoints, answer.joints).savefig(
            folder / "worst.png"
        )
    else:
        print("Pictures are missing, so the worst cases are not drawn", file=sys.stderr)
