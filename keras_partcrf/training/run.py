"""One training run, from labels to `model.keras`."""

import functools
import hashlib
import os
import re
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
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
from keras_partcrf.model_paths import MODEL_FILE
from keras_partcrf.pipeline.batches import one_pass
from keras_partcrf.pipeline.scenes import Scenes
from keras_partcrf.training import checkpoint, hardware
from keras_partcrf.training.board import Board
from keras_partcrf.training.fine_tuning import recipe_for, starting_model
from keras_partcrf.training.phases import phases
from keras_partcrf.training.progress import Progress
from keras_partcrf.training.supervisor import Supervisor

VALIDATION_SHARE = 0.1
MOST_VALIDATION_ROWS = 600


def train(
    poses: PoseSet,
    out: str | os.PathLike[str],
    preset: str | models.Preset = "base",
    *,
    minutes: float | None = None,
    epochs: float | None = None,
    init: str | os.PathLike[str] | None = None,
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
        out: The run's folder. TensorBoard's files go into `out`/logs.
        preset: The architecture and its recipe.
        minutes: The budget as time. With no budget, 30 minutes.
        epochs: The budget as passes over the set.
        init: A trained model to fine-tune. It may have another skeleton.
        validation: Labels to watch the run on. By default a part of `poses` is set aside.
        seed: Sets the first weights, the order of the crops and their augmentation.
        precision: A Keras dtype policy. By default the quickest that the hardware has.
        strategy: By default the machines in `TF_CONFIG`, or else this machine's GPUs.
        checkpoint_seconds: The time between checkpoints.
        verbose: Whether to show progress on standard error.
        **changes: Any fields of `models.Preset`.
    """
    strategy = strategy or hardware.default_strategy()
    trained = models.load(init) if init else None
    recipe = recipe_for(trained, preset, changes) if trained else models.preset(preset, **changes)
    if not 0 <= seed < 2**31:
        raise InputError(f"`seed` must be from 0 to 2 ** 31 - 1. Received: {seed}")
    if recipe.batch_size % strategy.num_replicas_in_sync:
        raise InputError(
            f"`batch_size` must be a multiple of the {strategy.num_replicas_in_sync} devices. "
            f"Received: {recipe.batch_size}"
        )
    settings = asdict(recipe) | {"labels": _fingerprint(poses), "minutes": minutes}
    settings |= {"epochs": epochs, "seed": seed, "init": init and Path(init).name}
    if validation is None:
        poses, validation = hold_out(poses, VALIDATION_SHARE, MOST_VALIDATION_ROWS)
    if strategy.num_replicas_in_sync > 1:
        # A short last batch would leave a device with nothing, and its loss would be NaN.
        rows = len(validation) + -len(validation) % recipe.batch_size
        validation = validation[[row % len(validation) for row in range(rows)]]
    budget = Progress.start(minutes, epochs, len(poses) / recipe.batch_size)
    path = Path(out, MODEL_FILE)

    with _plain_errors(), ExitStack() as stack:
        chief = hardware.is_chief(strategy)
        # Every worker must save, as reading some variables takes them all. One copy is kept.
        folder = Path(out if chief else stack.enter_context(tempfile.TemporaryDirectory()))
        checkpoint.progress_to_resume(path, settings)  # Refuses before any picture is read.
        require_pictures(poses)
        require_pictures(validation)
        stack.enter_context(checkpoint.claimed(folder / MODEL_FILE))
        resumed = checkpoint.progress_to_resume(path, settings)
        progress = resumed or budget
        keras.utils.set_random_seed(seed)
        with strategy.scope():
            if resumed:
                model = models.load(path)
            else:
                model = starting_model(trained, poses, recipe, set(changes))
            planned = phases(model, recipe)
        wants_scenes = recipe.view_size or recipe.augmentation.empty
        scenes = Scenes.of(poses) if wants_scenes else None
        peak_rate = recipe.learning_rate
        precision = precision or hardware.fastest_precision()
        models.set_precision(model, precision)

        def save() -> None:
            # The file is for any machine, and for more training.
            models.set_precision(model, "float32")
            model.optimizer.learning_rate = peak_rate
            checkpoint.save(model, folder / MODEL_FILE, settings, progress)
            models.set_precision(model, precision)

        board = Board(folder / "logs")
        stack.callback(board.close)
        supervisor = Supervisor(
            progress,
            lambda share: peak_rate * (1 - share * recipe.linear_decay),
            save,
            checkpoint_seconds,
            lambda poser: one_pass(validation, poser, recipe.batch_size),
            board,
            stack.enter_context(_bar(progress, verbose and chief)),
        )
        for phase in planned:
            if progress.share < phase.until:
                supervisor.phase = phase
                with strategy.scope():
                    joined = phase.joined()
                shard = functools.partial(
                    phase.batches,
                    poses=poses,
                    scenes=scenes,
                    recipe=recipe,
                    seed=seed,
                    first_step=progress.steps,
                )
                joined.fit(
                    strategy.distribute_datasets_from_function(shard),
                    steps_per_epoch=sys.maxsize,
                    callbacks=[supervisor],
                    shuffle=False,
                    verbose=0,
                )
    return path


@contextmanager
def _plain_errors() -> Iterator[None]:
    """What TensorFlow raises for a full disk, a file that has gone, or too little memory."""
    errors = tf.errors
    try:
        yield
    except (errors.ResourceExhaustedError, errors.NotFoundError, errors.PermissionDeniedError) as x:
        cause = re.sub(r"\s*\[\[.*", "", x.message, flags=re.DOTALL).splitlines()[-1]
        raise OSError(f"{cause}. The last checkpoint, if any, is kept.") from x


def _fingerprint(poses: PoseSet) -> str:
    digest = hashlib.sha256(poses.keypoints.tobytes() + repr(poses.skeleton).encode())
    return f"{len(poses)} rows ({digest.hexdigest()[:8]})"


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
