"""Find everyone's pose in images and video, and write the keypoints and overlays."""

from __future__ import annotations

import argparse
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

from keras_partcrf.cli.console import Console, counted
from keras_partcrf.cli.options import add_model, add_runtime, add_views
from keras_partcrf.errors import InputError
from keras_partcrf.skeleton import Skeleton

if TYPE_CHECKING:
    from keras_partcrf.cli.predict_job import Job
    from keras_partcrf.data.box_file import BoxFile
    from keras_partcrf.io.sources import Source

_SKELETONS = {"coco": Skeleton.coco, "mpii": Skeleton.mpii, "lsp": Skeleton.lsp}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("inputs", nargs="+", type=Path, metavar="INPUT", help="images, videos or folders")
    add("--out", type=Path, required=True, metavar="DIR", help="gets overlays and the keypoints")
    add_model(parser)
    add_runtime(parser)
    add(
        "--max-instances",
        type=int,
        metavar="N",
        help="at most N subjects in an image, and N identities in a whole video",
    )
    add("--threshold", type=float, metavar="T", help="the least score at which a subject counts")
    add(
        "--boxes", type=Path, metavar="FILE", help="COCO detections or annotations: a pose for each"
    )
    add(
        "--format",
        choices=["json", "csv", "dlc", "slp"],
        default="json",
        help="COCO results (default), a plain table, DeepLabCut's CSV or a SLEAP project",
    )
    add("--skeleton", choices=_SKELETONS, help="write only this data set's joints, in its order")
    add(
        "--joint-threshold",
        type=float,
        default=0.3,
        metavar="T",
        help="the least score at which a joint is drawn (default: 0.3)",
    )
    add("--no-overlays", action="store_true", help="write the keypoints alone")
    add(
        "--smoothing",
        action=argparse.BooleanOptionalAction,
        default=False,
        help="damp jitter in video, and with it quick movements",
    )
    add_views(parser)
    add("--overwrite", action="store_true", help="replace earlier results in DIR")


def run(arguments: argparse.Namespace) -> None:
    from keras_partcrf.cli.predict_saving import describe, partial_path, save
    from keras_partcrf.io.files import claimed, remove_drafts
    from keras_partcrf.io.images import quiet_pillow
    from keras_partcrf.io.results import result_files, writer_for
    from keras_partcrf.io.sources import find_sources, require_free

    _check_numbers(arguments)
    out, console = arguments.out, Console()
    write = writer_for(arguments.format, out, arguments.max_instances)
    with quiet_pillow():
        sources = find_sources(arguments.inputs)
    box_file = _read_boxes(arguments.boxes, sources, console) if arguments.boxes else None
    files = result_files(arguments.format, sources, out)
    inputs = [*(source.path for source in sources), *filter(None, [arguments.boxes])]
    outputs = [*dict.fromkeys(files.values())]
    require_free(map(partial_path, outputs), inputs, overwrite=True)
    outputs += [] if arguments.no_overlays else [source.overlay(out) for source in sources]
    with claimed(out), quiet_pillow():
        require_free(outputs, inputs, arguments.overwrite)
        for path in {path.parent: path for path in outputs}.values():
            remove_drafts(path)
        job = _job(arguments, box_file, console)
        with closing(job.results) as results:
            try:
                job.run(sources)
            except BaseException:
                if saved := save(results, write, files, finished=False):
                    place = describe(saved, "file", out)
                    console.note(f"Wrote {counted(len(results), 'pose')} found so far to {place}")
                raise
            saved = save(results, write, files, finished=True)
    if not saved:
        raise InputError("no input could be used, so nothing was written")
    drew = f", and drew {describe(job.overlays, 'overlay', out)}" if job.overlays else ""
    print(f"Wrote {counted(len(results), 'pose')} to {describe(saved, 'file', out)}{drew}")
    if console.faults:
        raise InputError(f"finished with {counted(console.faults, 'fault')}, listed above")


def _check_numbers(arguments: argparse.Namespace) -> None:
    if arguments.max_instances is not None and arguments.max_instances < 1:
        raise InputError(f"--max-instances must be 1 or more. Received: {arguments.max_instances}")
    scores = {"--threshold": arguments.threshold, "--joint-threshold": arguments.joint_threshold}
    for option, score in scores.items():
        if score is not None and not 0 <= score <= 1:
            raise InputError(f"{option} must be from 0 to 1. Received: {score}")


def _read_boxes(path: Path, sources: list[Source], console: Console) -> BoxFile:
    from keras_partcrf.data.box_file import read_box_file

    found = read_box_file(path, sources)
    if found.other_kinds:
        console.note(f"{path}: crowds and other categories, not used: {found.other_kinds}")
    if found.unmatched:
        console.fault(
            f"{path}: boxes that are for none of the inputs: {len(found.unmatched)}. "
            f"The first is {found.unmatched[0]}"
        )
    return found


def _job(arguments: argparse.Namespace, box_file: BoxFile | None, console: Console) -> Job:
    from keras_partcrf.cli.predict_job import Job
    from keras_partcrf.estimator import PoseEstimator
    from keras_partcrf.io.results import Results
    from keras_partcrf.poses import THRESHOLD

    estimator = PoseEstimator.load(
        arguments.model, arguments.mirror, arguments.scales, runtime=arguments.runtime
    )
    skeleton = _SKELETONS[arguments.skeleton]() if arguments.skeleton else estimator.skeleton
    if absent := [name for name in skeleton.joints if name not in estimator.skeleton.joints]:
        raise InputError(
            f"--skeleton {arguments.skeleton} needs joints the model lacks: {', '.join(absent)}"
        )
    return Job(
        estimator,
        Results(skeleton),
        console,
        box_file,
        max_instances=arguments.max_instances,
        threshold=THRESHOLD if arguments.threshold is None else arguments.threshold,
        joint_threshold=arguments.joint_threshold,
        smooth=arguments.smoothing,
        overlay_folder=None if arguments.no_overlays else arguments.out,
    )
