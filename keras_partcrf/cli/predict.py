"""partcrf predict"""

import argparse
from pathlib import Path

from keras_partcrf.cli.options import add_model, add_views
from keras_partcrf.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("inputs", nargs="+", type=Path, metavar="INPUT", help="pictures, videos or folders")
    add("--out", type=Path, required=True, metavar="DIR", help="gets overlays and the keypoints")
    add_model(parser)
    add(
        "--boxes", type=Path, metavar="FILE", help="COCO detections or annotations: a pose for each"
    )
    add("--format", choices=["json", "csv"], default="json", help="default: json (COCO results)")
    add("--threshold", type=float, default=0.3, help="the least score drawn (default: 0.3)")
    add("--no-overlays", action="store_true", help="write the keypoints alone")
    add("--no-smoothing", action="store_true", help="leave a video's keypoints as they are found")
    add_views(parser)
    add("--overwrite", action="store_true", help="replace earlier results in DIR")


def run(arguments: argparse.Namespace) -> None:
    from keras_partcrf.prediction.sources import find_sources, require_free

    results = arguments.out / f"keypoints.{arguments.format}"
    sources = find_sources(arguments.inputs, arguments.out)
    overlays = [] if arguments.no_overlays else [source.overlay for source in sources]
    require_free([results, *overlays], sources, arguments.overwrite)

    from keras_partcrf.estimator import PoseEstimator
    from keras_partcrf.prediction.boxes import read_boxes
    from keras_partcrf.prediction.job import Job

    boxes = read_boxes(arguments.boxes, sources) if arguments.boxes else None
    estimator = PoseEstimator.load(arguments.model, arguments.mirror, arguments.scales)
    job = Job(estimator, arguments.threshold, not arguments.no_overlays, not arguments.no_smoothing)
    poses, failures = job.run(sources, boxes, results)
    drawn = sources[0].overlay if len(sources) == 1 else f"overlays in {arguments.out}"
    also = f", and drew {drawn}" if overlays and failures < len(sources) else ""
    print(f"Wrote {poses} pose{'s' * (poses != 1)} to {results}{also}")
    if failures:
        raise InputError(f"{failures} of {len(sources)} files had faults")
