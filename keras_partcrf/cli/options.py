"""Options that several commands share."""

import argparse

from keras_partcrf.model_paths import DEFAULT_MODEL, SHIPPED


def add_model(parser: argparse._ActionsContainer) -> None:
    parser.add_argument(
        "--model",
        metavar="M",
        default=DEFAULT_MODEL,
        help=f"a .keras file, a run's folder, or {' or '.join(SHIPPED)} (default: {DEFAULT_MODEL})",
    )


def add_views(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--mirror", action="store_true", help="average with the mirrored picture")
    add("--scales", nargs="+", type=float, default=[1.0], metavar="S", help="average these zooms")


def add_runtime(parser: argparse._ActionsContainer) -> None:
    parser.add_argument(
        "--runtime",
        choices=["auto", "litert", "keras"],
        default="auto",
        help="what runs the model (default: auto, which takes LiteRT on a CPU where it can)",
    )


def add_class(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--class",
        dest="class_name",
        metavar="NAME",
        help="the one kind of subject to read, from labels that have several",
    )
