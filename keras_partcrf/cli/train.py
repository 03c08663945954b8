"""partcrf train"""

import argparse
import dataclasses
from pathlib import Path
from typing import Any

from keras_partcrf.cli.options import add_class
from keras_partcrf.errors import InputError
from keras_partcrf.model_paths import MODEL_FILE


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("data", nargs="+", metavar="DATA", help="folders or label files; test splits are not read")
    add("--out", required=True, metavar="RUN", help="gets model.keras; an unfinished run resumes")
    add("--preset", default="base", help="base (default), fast, resnet, paper, cpm, or A1 to G1")
    add("--skeleton", metavar="FILE", help="limbs and symmetries, where the labels name none")
    add_class(parser)
    budget = parser.add_mutually_exclusive_group()
    budget.add_argument("--minutes", type=float, metavar="N", help="time to train (default 30)")
    budget.add_argument("--epochs", type=float, metavar="N", help="passes over the data")
    add("--init", metavar="MODEL", help="fine-tune this model, whatever its skeleton")
    add("--seed", type=int, default=0)
    add("--precision", choices=["float32", "mixed_bfloat16"], help="default: the quicker here")
    add(
        "--set",
        action="append",
        default=[],
        metavar="FIELD=VALUE",
        help="change a field of the preset, as in batch_size=8, stages=J,JR or rotation=180",
    )


def run(arguments: argparse.Namespace) -> None:
    from keras_partcrf import data

    poses = data.load(arguments.data, "train", arguments.skeleton, class_name=arguments.class_name)
    from keras_partcrf import training
    from keras_partcrf.training.checkpoint import format_1_run
    from keras_partcrf.training.tailoring import tailored

    earlier = format_1_run(Path(arguments.out, MODEL_FILE), poses)
    preset = earlier[0] if earlier else tailored(arguments.preset, poses)
    path = training.train(
        poses,
        arguments.out,
        arguments.preset,
        minutes=arguments.minutes,
        epochs=arguments.epochs,
        init=arguments.init,
        seed=arguments.seed,
        precision=arguments.precision,
        **parse_changes(arguments.set, preset),
    )
    print(path)


def parse_changes(assignments: list[str], preset: Any) -> dict[str, Any]:
    """FIELD=VALUE strings as arguments for `models.preset`. Augmentation's fields count too."""
    augmentation = dataclasses.asdict(preset.augmentation)
    current = dataclasses.asdict(preset) | augmentation
    del current["augmentation"]
    changes = {}
    for assignment in assignments:
        name, _, text = assignment.partition("=")
        if name not in current:
            raise InputError(f"--set {assignment}: the fields are {', '.join(current)}")
        try:
            changes[name] = _parse(text, current[name])
        except (KeyError, ValueError):
            raise InputError(f"--set {assignment}: expected a value like {current[name]}") from None
    if varied := {name: changes.pop(name) for name in augmentation if name in changes}:
        changes["augmentation"] = dataclasses.replace(preset.augmentation, **varied)
    return changes


def _parse(text: str, like: Any) -> Any:
    if isinstance(like, tuple):
        return tuple(_parse(item.strip(), like[0]) for item in text.split(","))
    if isinstance(like, bool):
        return {"true": True, "false": False}[text.lower()]
    return type(like)(text)
