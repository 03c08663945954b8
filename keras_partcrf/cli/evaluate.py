"""Score a model, or a file of predictions, against labels."""

from __future__ import annotations

import argparse
import json
import math
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from keras_partcrf.cli.options import add_class, add_model, add_runtime, add_views
from keras_partcrf.errors import InputError

if TYPE_CHECKING:
    from keras_partcrf.data.pose_set import PoseSet
    from keras_partcrf.evaluation import Report

# Where the scored poses can come from: by the JSON's name for it, what the text says.
_SOURCES = {
    "detect": "The model found the subjects itself, with no help from the labels.",
    "boxes": "The model was given the data set's boxes. Add --detect to test finding too.",
    "joint_boxes": "The model was given boxes around the labelled joints, which tell it where "
    "they are. Add --detect to test finding too.",
    "predictions": "The poses were read from a file of predictions.",
}
# Options that need a model, with the values that leave them unused.
_MODEL_OPTIONS = {
    "stages": False,
    "mirror": False,
    "scales": [1.0],
    "runtime": "auto",
    "detect": None,
    "max_instances": None,
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("data", metavar="DATA", type=Path, help="a data set's folder or label file")
    source = parser.add_mutually_exclusive_group()
    add_model(source)
    source.add_argument("--predictions", metavar="FILE", help="COCO results JSON or a .mat file")
    add(
        "--detect",
        action=argparse.BooleanOptionalAction,
        help="have the model find the subjects, or give it their boxes (default: find them if "
        "the labels have no boxes and no official metric)",
    )
    add("--threshold", type=float, metavar="T", help="the least score at which a subject counts")
    add("--max-instances", type=int, metavar="N", help="the most subjects to find in an image")
    add("--split", default="test", choices=("train", "test", "all"), help="default: test")
    add("--skeleton", metavar="FILE", help="a skeleton file, or lsp, mpii or coco")
    add_class(parser)
    add("--metric", help="pck, pckh, flic, box_pck, pcp or ap (default: the set's official one)")
    add("--json", action="store_true", help="print the report as JSON")
    add("--out", metavar="DIR", type=Path, help="write the report, curves and worst cases here")
    add("--stages", action="store_true", help="also score each stage of the model and its CRF")
    add_views(parser)
    add_runtime(parser)


def run(arguments: argparse.Namespace) -> None:
    from keras_partcrf.io.files import written_whole

    _check(arguments)
    poses = _load(arguments.data, arguments)
    source, stages = _source(arguments, poses), {}
    if source == "predictions":
        poses, report = _score_file(arguments, poses)
    elif source == "detect":
        report = _score_detections(arguments, poses)
    else:
        stages = _score_boxes(arguments, poses)
        *_, report = stages.values()
    summary = report.to_dict() | {"source": source}
    text = report.table().replace("\n", f"\n{_SOURCES[source]}\n", 1)
    if arguments.stages:
        summary["stages"] = {name: x.to_dict()["mean"] for name, x in stages.items()}
        width = max(map(len, stages))
        text += "\n" + "".join(f"\n{name:<{width}}  {x.mean:6.2f}" for name, x in stages.items())
    print(json.dumps(summary) if arguments.json else text, flush=True)
    if arguments.out:
        with written_whole(arguments.out / "report.json") as draft:
            draft.write_text(json.dumps(summary, indent=2) + "\n")
        _draw(arguments.out, report, poses)


def _check(arguments: argparse.Namespace) -> None:
    from keras_partcrf.evaluation.scoring import known_metric

    if arguments.metric:
        arguments.metric = known_metric(arguments.metric)
    for option, unused in _MODEL_OPTIONS.items():
        if arguments.predictions and getattr(arguments, option) != unused:
            raise InputError(
                f"{_flag(option)} needs a model to run, and does not go with --predictions"
            )
    if arguments.stages and arguments.detect:
        raise InputError("--stages scores given boxes, and does not go with --detect")
    highest = math.inf if arguments.predictions else 1  # A file's scores may have any scale.
    if arguments.threshold is not None and not 0 <= arguments.threshold <= highest:
        raise InputError(
            f"--threshold must be from 0 to {highest}. Received: {arguments.threshold}"
        )
    if arguments.out:
        try:
            arguments.out.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"--out {arguments.out}: {error.strerror}") from None


def _flag(option: str) -> str:
    return f"--{option.replace('_', '-')}"


def _load(path: Path, arguments: argparse.Namespace) -> PoseSet:
    from keras_partcrf.data.loading import load

    poses = load(path, arguments.split, arguments.skeleton, arguments.class_name)
    for finding in poses.findings:
        print(finding, file=sys.stderr)
    return poses


def _source(arguments: argparse.Namespace, poses: PoseSet) -> str:
    """Which of `_SOURCES` to score."""
    if arguments.predictions:
        return "predictions"
    boxed = poses.column("boxed").any()
    # A box around the true joints gives away part of the answer, and no new image comes with one.
    by_default = not (boxed or poses.metric or arguments.stages)
    if by_default if arguments.detect is None else arguments.detect:
        return "detect"
    for option in "threshold", "max_instances":
        if getattr(arguments, option) is not None:
            raise InputError(f"{_flag(option)} is for finding subjects, so it needs --detect")
    return "boxes" if boxed else "joint_boxes"


def _score_file(arguments: argparse.Namespace, poses: PoseSet) -> tuple[PoseSet, Report]:
    from keras_partcrf.evaluation import evaluate, evaluate_detections
    from keras_partcrf.evaluation.predictions import RowCountError, read_predictions

    try:
        found = read_predictions(arguments.predictions, poses)
    except RowCountError:
        # Published MPII predictions follow this file's rows, whatever else its folder holds.
        official = arguments.data / "annot" / "gt_valid.mat"
        if not official.is_file():
            raise
        poses = _load(official, arguments)
        print(f"Scoring against {official}", file=sys.stderr)
        found = read_predictions(arguments.predictions, poses)
    if found.detections is not None:
        threshold = -math.inf if arguments.threshold is None else arguments.threshold
        return poses, evaluate_detections(poses, found.detections, threshold, arguments.metric)
    if arguments.threshold is not None:
        raise InputError(f"--threshold needs scores, and {arguments.predictions} has none")
    return poses, evaluate(poses, found.keypoints, found.joints, metric=arguments.metric)


def _score_detections(arguments: argparse.Namespace, poses: PoseSet) -> Report:
    from keras_partcrf.data.checks import require_pictures
    from keras_partcrf.evaluation import detect_all, evaluate_detections
    from keras_partcrf.evaluation.detections import AP_THRESHOLD
    from keras_partcrf.poses import THRESHOLD

    if poses.ignored is not None:
        require_pictures(poses.ignored)
    threshold = THRESHOLD if arguments.threshold is None else arguments.threshold
    ranked = (arguments.metric or poses.metric) == "ap"
    least = min(threshold, AP_THRESHOLD) if ranked else threshold
    estimator = _estimator(arguments, poses)
    detections = detect_all(estimator, poses, least, arguments.max_instances, progress=True)
    return evaluate_detections(poses, detections, threshold, arguments.metric)


def _score_boxes(arguments: argparse.Namespace, poses: PoseSet) -> dict[str, Report]:
    """A report for the model, or for each of its stages in order."""
    from keras_partcrf.evaluation import evaluate

    estimator, paths = _estimator(arguments, poses), poses.paths.tolist()
    if arguments.stages:
        stages = estimator.predict_stages(paths, poses.boxes, progress=True)
    else:
        stages = {"model": estimator.predict(paths, boxes=poses.boxes, progress=True)}
    return {
        name: evaluate(poses, x.keypoints, x.joints, x.instance_scores, arguments.metric)
        for name, x in stages.items()
    }


def _estimator(arguments: argparse.Namespace, poses: PoseSet) -> Any:
    from keras_partcrf.data.checks import require_pictures
    from keras_partcrf.evaluation import evaluate

    # Faults in the labels are found before the model takes its time.
    require_pictures(poses)
    if arguments.metric:
        evaluate(poses, poses.keypoints, metric=arguments.metric)

    from keras_partcrf.estimator import PoseEstimator

    return PoseEstimator.load(
        arguments.model, arguments.mirror, arguments.scales, runtime=arguments.runtime
    )


def _draw(folder: Path, report: Report, poses: PoseSet) -> None:
    from keras_partcrf.data.readers.joint_names import select_joints
    from keras_partcrf.drawing.reports import plot_curves, plot_worst_cases
    from keras_partcrf.evaluation import evaluate
    from keras_partcrf.io.files import written_whole

    curved = report
    if not report.curves:
        keypoints = select_joints(report.predicted, poses.skeleton.joints, report.joints)
        curved = evaluate(poses, keypoints, report.joints, metric="box_pck")
    with written_whole(folder / "curves.png") as draft:
        plot_curves(curved).savefig(draft)
    images = {*poses.paths, *(() if report.false is None else report.false.paths)}
    if all(Path(path).is_file() for path in images):
        with written_whole(folder / "worst.png") as draft:
            plot_worst_cases(report, poses).savefig(draft)
    else:
        print("Images are missing, so the worst cases are not drawn", file=sys.stderr)
