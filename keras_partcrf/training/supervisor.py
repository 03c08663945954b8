"""The callback that runs `fit` to a budget: schedule, progress bar, checkpoints, and NaN."""

import math
import time
from collections.abc import Callable
from typing import Any

import keras
import tensorflow as tf
from tqdm import tqdm

from keras_partcrf.errors import InputError
from keras_partcrf.spec import KEYPOINTS
from keras_partcrf.training.board import Board
from keras_partcrf.training.phases import Phase
from keras_partcrf.training.progress import Progress

_STEPS_BETWEEN_LOGS = 20
_LONGEST_STEP_SECONDS = 120  # A longer gap is a suspended process, which spends no budget.
_VALIDATION_SHARE = 0.02  # Of the run's time.


class DivergedError(InputError):
    """The loss or a weight stopped being a finite number.

    Example:
        >>> try:  # doctest: +SKIP
        ...     train(labels, "run")
        ... except DivergedError:
        ...     train(labels, "gentler_run", learning_rate=3e-4)
    """


class Supervisor(keras.callbacks.Callback):
    """Stops `fit` at the end of its `phase`.

    Args:
        progress: The budget, which this updates.
        rate: The learning rate, given how far along its schedule the phase is.
        checkpoint: Saves the run.
        checkpoint_seconds: The time between checkpoints.
        validation_for: Gives a model its batches to validate on.
        board: Where logs go.
        bar: The progress bar, which counts per cent.
        started: When the run began to spend its budget, by `time.monotonic`.
        finishing_seconds: What to leave of the budget, given the seconds up to the first step.
    """

    phase: Phase

    def __init__(
        self,
        progress: Progress,
        rate: Callable[[float], float],
        checkpoint: Callable[[], None],
        checkpoint_seconds: float,
        validation_for: Callable[[keras.Model], tf.data.Dataset],
        board: Board,
        bar: tqdm,
        started: float,
        finishing_seconds: Callable[[float], float],
    ) -> None:
        super().__init__()
        self.progress = progress
        self.rate = rate
        self.checkpoint = checkpoint
        self.checkpoint_seconds = checkpoint_seconds
        self.validation_for = validation_for
        self.board = board
        self.bar = bar
        self.finishing_seconds = finishing_seconds
        self.last_look, self.own_seconds = started, progress.seconds
        self.last_checkpoint = self.next_validation = progress.seconds

    def on_train_begin(self, logs: Any = None) -> None:
        if self._over_workers(self.progress.steps) != self.progress.steps:
            raise InputError("To resume, every worker must see the same run's folder")
        self.validation = self.validation_for(self.phase.poser)
        self.shown_crops = next(iter(self.validation))[0][:8].numpy()

    def on_train_batch_begin(self, batch: int, logs: Any = None) -> None:
        self.model.optimizer.learning_rate = self.rate(self.phase.decayed(self.progress.share))

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        progress = self.progress
        progress.steps += 1
        progress.seconds = self._elapsed()
        if progress.steps == 1:
            progress.leave(self.finishing_seconds(progress.seconds))
        self._require_finite([logs["loss"]])
        self.bar.set_postfix_str(f"step {progress.steps}, {_summary(logs)}", refresh=False)
        self.bar.update(100 * progress.share - self.bar.n)
        ended = progress.share >= self.phase.until
        due = ended or progress.seconds - self.last_checkpoint >= self.checkpoint_seconds
        if due or progress.steps % _STEPS_BETWEEN_LOGS == 0:
            rate = {"learning_rate": self.rate(self.phase.decayed(progress.share))}
            self.board.scalars("train", logs | rate, progress.steps)
        if ended or (due and progress.seconds >= self.next_validation):
            self._validate()
        if due:
            self._save()
        self.model.stop_training = ended

    def _elapsed(self) -> float:
        before, self.last_look = self.last_look, time.monotonic()
        self.own_seconds += min(self.last_look - before, _LONGEST_STEP_SECONDS)
        # Workers must agree on the time, or one would stop while another waits for it.
        return self._over_workers(self.own_seconds)

    def _over_workers(self, value: float) -> float:
        """The mean of every worker's value."""
        strategy = self.model.distribute_strategy
        if strategy.num_replicas_in_sync == 1:
            return value
        values = strategy.experimental_distribute_values_from_function(
            lambda _: tf.constant(value, tf.float64)
        )
        return float(strategy.reduce("MEAN", values, axis=None))

    def _save(self) -> None:
        weights = (weight for weight in self.model.weights if "float" in weight.dtype)
        self._require_finite(list(map(tf.reduce_sum, weights)))
        self.checkpoint()
        self.last_checkpoint = self.progress.seconds

    def _validate(self) -> None:
        start = self._elapsed()
        logs = self.phase.poser.evaluate(self.validation, verbose=0, return_dict=True)
        self.model.reset_metrics()
        self._require_finite([logs["loss"]])
        self.board.scalars("validation", logs, self.progress.steps)
        self.board.pictures(self.phase.poser, self.shown_crops, self.progress.steps)
        if not self.bar.disable:
            line = f"step {self.progress.steps}: validation {_summary(logs)}"
            self.bar.write(line, self.bar.fp)
        self.next_validation = start + (self._elapsed() - start) / _VALIDATION_SHARE

    def _require_finite(self, values: list[Any]) -> None:
        if not all(map(math.isfinite, values)):
            raise DivergedError(
                f"The loss or a weight became NaN or infinite at step {self.progress.steps}. The "
                "last checkpoint, if any, is kept. Try a lower learning rate."
            )


def _summary(logs: dict[str, float]) -> str:
    name = next(name for name in logs if name.startswith(KEYPOINTS))
    return f"loss {logs['loss']:.1f}, {name.removeprefix(f'{KEYPOINTS}_')} {logs[name]:.1f}"
