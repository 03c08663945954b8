"""The `partcrf` command. Each subcommand imports the heavy libraries only once it runs."""

import argparse
import sys
from collections.abc import Sequence

from keras_partcrf.cli import evaluate, export, inspect, predict, train
from keras_partcrf.cli.quiet import native_logs_hidden
from keras_partcrf.cli.signals import Terminated, termination_raised
from keras_partcrf.errors import InputError

_COMMANDS = {
    "predict": (predict, "find and follow everyone in images, folders and video"),
    "train": (train, "train a model on labelled poses"),
    "evaluate": (evaluate, "score a model, or a file of predictions, against labels"),
    "export": (export, "write a model for TensorFlow Serving or LiteRT"),
    "inspect": (inspect, "check a data set and draw its samples, or draw a model's CRF"),
}


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="partcrf", description="2D pose estimation in Keras.")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, (module, summary) in _COMMANDS.items():
        module.add_arguments(commands.add_parser(name, help=summary, description=summary))
    arguments = parser.parse_args(argv)
    try:
        with native_logs_hidden(), termination_raised():
            _COMMANDS[arguments.command][0].run(arguments)
    except (InputError, OSError) as error:
        print(f"partcrf: {error}", file=sys.stderr)
        return 1
    except Terminated as signal:
        print("partcrf: terminated", file=sys.stderr)
        return 128 + signal.number
    except KeyboardInterrupt:
        print("partcrf: interrupted", file=sys.stderr)
        return 130
    return 0
