"""partcrf export"""

import argparse
import sys
from pathlib import Path

from keras_partcrf.cli.options import add_model, add_views
from keras_partcrf.errors import InputError
from keras_partcrf.model_paths import MODEL_FILE


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--out", type=Path, required=True, metavar="DIR", help="a SavedModel goes into DIR/1, 2...")
    add_model(parser)
    add(
        "--format",
        choices=["savedmodel", "litert", "keras"],
        default="savedmodel",
        help="default: savedmodel. keras is a small file with 8-bit weights and no optimiser state",
    )
    add_views(parser)
    add("--threshold", type=float, default=0.3, help="savedmodel: the least instance score")
    add("--max-instances", type=int, metavar="N", help="savedmodel: `detect`'s rows (default 20)")


def run(arguments: argparse.Namespace) -> None:
    if arguments.format != "savedmodel" and (arguments.mirror or arguments.scales != [1.0]):
        raise InputError("--mirror and --scales go with the savedmodel format alone")
    from keras_partcrf import export, models
    from keras_partcrf.estimator import PoseEstimator

    model = models.load(arguments.model, compile=arguments.format == "keras")
    if arguments.format == "keras":
        print(models.save_compact(model, arguments.out / MODEL_FILE))
    elif arguments.format == "litert":
        print(*export.export_litert(model, arguments.out), sep="\n")
    else:
        estimator = PoseEstimator(model, arguments.mirror, arguments.scales)
        print(
            export.export_saved_model(
                estimator, arguments.out, arguments.threshold, arguments.max_instances
            )
        )
        if models.needs_op(model):
            print(
                "This model's CRF runs on the permutohedral op, so the server needs the op linked "
                "in. docs/serving.md has the steps.",
                file=sys.stderr,
            )
