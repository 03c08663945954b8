"""One training run, from labels to `model.keras`."""

import functools
import os
import re
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf
from tqdm import tqdm

from keras_partcrf import models
from keras_partcrf.data import PoseSet, hold_out
from keras_partcrf.data.checks import require_pictures
from keras_partcrf.errors import InputError
from keras_partcrf.io.files import claimed, remove_drafts
from keras_partcrf.model_paths import MODEL_FILE
from keras_partcrf.models.architecture import settings_of
from keras_partcrf.models.files import require_reloadable
from keras_partcrf.pipeline.batches import one_pass
from keras_partcrf.pipeline.scenes import Scenes
from keras_partcrf.training import checkpoint, finishing, hardware
from keras_partcrf.training.board import Board
from keras_partcrf.training.fine_tuning import recipe_for, starting_model
from keras_partcrf.training.phases import phases
from keras_partcrf.training.progress import Progress
from keras_partcrf.training.supervisor import Supervisor
from keras_partcrf.training.tailoring import tailored

VALIDATION_SHARE = 0.1
MOST_VALIDATION_ROWS = 600
LEAST_IMAGES_TO_HOLD_OUT = 10


def train(
    poses: PoseSet,
    out: str | os.PathLike[str],
    preset: str | models.Preset | keras.Model = "base",
    *,
    minutes: float | None = None,
    epochs: float | None = None,
    init: str | os.PathLike[str] | keras.Model | None = None,
    validation: PoseSet | None = None,
    seed: int = 0,
    precision: str | None = None,
    strategy: tf.distribute.Strategy | None = None,
    checkpoint_seconds: float = 120.0,
    verbose: bool = True,
    **changes: Any,
) -> Path:
    """Trains a model into `out`/model.keras, or resumes the same run there, and returns that path.

    Args:
        poses: The training set.
        out: The run's folder. TensorBoard's files go into `out`/logs, and the finished model's
            LiteRT form into `out`/model.tflite.
        preset: The architecture and its recipe. Or a model of your own that ends in
            `layers.Keypoints`, a copy of which is trained at its own size.
        minutes: The budget as time, from this call to its return. With no budget, 30 minutes.
        epochs: The budget as passes over the set.
        init: A trained model, or its name or file, to fine-tune. It may have another skeleton.
        validation: Labels to watch the run on. By default a part of `poses` is set aside.
        seed: Sets the first weights, the order of the crops and their augmentation.
        precision: A Keras dtype policy. By default the quickest that the hardware has.
        strategy: By default the machines in `TF_CONFIG`, or else this machine's GPUs.
        checkpoint_seconds: The time between checkpoints.
        verbose: Whether to show progress on standard error.
        **changes: Any fields of `models.Preset`.

    Example:
        >>> train(data.load("my_labels"), "run", minutes=10)  # doctest: +SKIP
    """
    started = time.monotonic()
    if keras.backend.backend() != "tensorflow":
        raise InputError("`train` needs Keras's TensorFlow backend. On another, use `model.fit`")
    if not 0 <= seed < 2**31:
        raise InputError(f"`seed` must be from 0 to 2 ** 31 - 1. Received: {seed}")
    strategy = strategy or hardware.default_strategy()
    chief = hardware.is_chief(strategy)

    def say(line: str) -> None:
        if verbose and chief:
            tqdm.write(line, sys.stderr)

    for finding in poses.findings:
        say(finding)
    for labels in filter(None, (poses, validation)):
        require_pictures(labels)
    if isinstance(preset, keras.Model):
        preset, init = "base", preset
    for own in init, changes.get("trunk"):
        if isinstance(own, keras.Model):
            require_reloadable(own)
    trained = init if isinstance(init, keras.Model | None) else models.load(init)
    path, recipe = Path(out, MODEL_FILE), tailored(preset, poses, changes)
    settings: dict[str, Any] = {}
    if earlier := checkpoint.format_1_run(path, poses):
        recipe, settings = models.preset(earlier[0], **changes), earlier[1]
    elif trained:
        recipe = recipe_for(trained, recipe, preset == "base", changes)
    else:
        recipe = models.preset(recipe, **changes)
    settings |= _settings(recipe, init) | {"minutes": minutes, "epochs": epochs, "seed": seed}
    settings["labels and images"] = checkpoint.fingerprint(poses)
    poses, validation = _split(poses, validation, recipe.batch_size, strategy, say)
    budget = Progress.start(minutes, epochs, len(poses) / recipe.batch_size)

    with _plain_errors(), ExitStack() as stack:
        # Every worker must save, as reading some variables takes them all. One copy is kept.
        folder = Path(out if chief else stack.enter_context(tempfile.TemporaryDirectory()))
        stack.enter_context(claimed(folder))
        remove_drafts(folder / MODEL_FILE)
        resumed = checkpoint.progress_to_resume(path, settings)
        keras.utils.set_random_seed(seed)
        with strategy.scope():
            if resumed:
                model = models.load(path)
            else:
                model = starting_model(trained, poses, recipe, set(changes))
            planned = phases(model, recipe)
        del trained
        progress = resumed or budget
        peak_rate = float(model.optimizer.learning_rate) if resumed else recipe.learning_rate
        scenes = Scenes.of(poses) if recipe.view_size or recipe.augmentation.empty else None
        precision = precision or hardware.fastest_precision()
        models.set_precision(model, precision)
        say(hardware.describe(precision))

        def save(saved: keras.Model = model) -> None:
            # The file is for any machine, and for more training.
            models.set_precision(saved, "float32")
            saved.optimizer.learning_rate = peak_rate
            checkpoint.save(saved, folder / MODEL_FILE, settings, progress)
            models.set_precision(saved, precision)

        def validation_for(poser: keras.Model) -> tf.data.Dataset:
            return one_pass(validation, poser, recipe.batch_size)

        supervisor = Supervisor(
            progress,
            lambda decayed: peak_rate * (1 - decayed * recipe.linear_decay),
            save,
            checkpoint_seconds,
            validation_for,
            stack.enter_context(closing(Board(folder / "logs"))),
            stack.enter_context(_bar(progress, verbose and chief)),
            started,
            functools.partial(finishing.seconds_to_finish, model, len(validation)),
        )
        for phase in planned:
            if progress.share < phase.until:
                supervisor.phase = phase
                with strategy.scope():
                    joined = phase.joined()
                shard = functools.partial(
                    phase.batches, poses, scenes, recipe, seed, progress.steps
                )
                joined.fit(
                    strategy.distribute_datasets_from_function(shard),
                    steps_per_epoch=sys.maxsize,
                    callbacks=[supervisor],
                    shuffle=False,
                    verbose=0,
                )
        with strategy.scope():
            kept = finishing.without_harmful_crf(model, validation_for, say)
        progress.unchecked = False
        save(kept)
        if chief:
            finishing.write_litert(kept, path, say)
    return path


def _settings(recipe: models.Preset, init: Any) -> dict[str, Any]:
    """What must be the same for a run to resume."""
    fields = vars(recipe) | settings_of(recipe) | {"augmentation": asdict(recipe.augmentation)}
    return fields | {"init": init and ("own" if isinstance(init, keras.Model) else Path(init).name)}


def _split(
    poses: PoseSet,
    validation: PoseSet | None,
    batch_size: int,
    strategy: tf.distribute.Strategy,
    say: Callable[[str], None],
) -> tuple[PoseSet, PoseSet]:
    devices = strategy.num_replicas_in_sync
    if batch_size % devices:
        raise InputError(
            f"`batch_size` must be a multiple of the {devices} devices. Received: {batch_size}"
        )
    if validation is None and len(set(poses.paths)) < LEAST_IMAGES_TO_HOLD_OUT:
        say("Too few images are labelled to set any aside, so validation is on the training set")
        validation = poses
    elif validation is None:
        poses, validation = hold_out(poses, VALIDATION_SHARE, MOST_VALIDATION_ROWS)
    if devices > 1:
        # A short last batch would leave a device with nothing, and its loss would be NaN.
        rows = len(validation) + -len(validation) % batch_size
        validation = validation.take([row % len(validation) for row in range(rows)])
    return poses, validation


@contextmanager
def _plain_errors() -> Iterator[None]:
    """What TensorFlow raises for a full disk, a file that has gone, or too little memory."""
    errors = tf.errors
    try:
        yield
    except (errors.ResourceExhaustedError, errors.NotFoundError, errors.PermissionDeniedError) as x:
        cause = re.sub(r"\s*\[\[.*", "", x.message, flags=re.DOTALL).splitlines()[-1]
        raise OSError(f"{cause}. The last checkpoint, if any, is kept.") from x


def _bar(progress: Progress, shown: bool) -> tqdm:
    return tqdm(
        total=100,
        initial=100 * progress.share,
        desc="Resuming" if progress.steps else "Training",
        bar_format="{desc} {percentage:3.0f}%|{bar}| {elapsed}<{remaining}{postfix}",
        mininterval=0.5 if sys.stderr.isatty() else 30,
        maxinterval=60,
        smoothing=0,
        disable=not shown,
    )
