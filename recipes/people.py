"""Trains the shipped model on one GPU, with the pipeline and the losses of `partcrf train`.

Run `KERAS_BACKEND=jax python -m recipes.people DATA OUT.keras [--minutes N] [--init MODEL]`.
DATA holds the folders `lsp`, `lspet`, `mpii_sports` and `coco_people`.
"""

import argparse
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import keras
import numpy as np
import tensorflow as tf

from keras_partcrf import data, models
from keras_partcrf.io.background import read_ahead
from keras_partcrf.io.files import written_whole
from keras_partcrf.layers import PCK
from keras_partcrf.pipeline.scenes import Scenes
from keras_partcrf.spec import CRF, KEYPOINTS, PoseSpec
from keras_partcrf.training.fine_tuning import starting_model
from keras_partcrf.training.phases import phases
from keras_partcrf.training.run import MOST_VALIDATION_ROWS, VALIDATION_SHARE
from recipes.regularizers import LayerwiseAdam, regularized

SETS = "lsp", "lspet", "mpii_sports", "coco_people"
RECIPE = models.preset(
    fast_size=140,
    batch_size=64,
    view_batch_size=14,
    set_weights=(1, 1, 1, 2),
    coarse_until=0.0,
    crf_start=0.0,
    augmentation=data.Augmentation(
        scale=(0.72, 1.3),
        rotation=40,
        shift=0.06,
        colour=0.35,
        lighting=0.1,
        cut=0.2,
        upturned=0.12,
        empty=0.03,
        hidden=0.5,
    ),
)
_PEAK_RATE = 1e-3
_TRUNK_RATE = 0.12
_WARMUP_STEPS = 500
_STEPS_AT_ONE_RATE = 100
_CHECKPOINT_SECONDS = 120


def training_set(folder: Path) -> data.PoseSet:
    """All but the images that `partcrf train` would set aside for validation."""
    poses = data.load([folder / name for name in SETS], "train")
    return data.hold_out(poses, VALIDATION_SHARE, MOST_VALIDATION_ROWS)[0]


def first_model(poses: data.PoseSet, init: Path | None) -> keras.Model:
    model = starting_model(None, poses, RECIPE, set())
    if init:
        models.take_weights(model, models.load(init))
    return model


def fit(
    model: keras.Model,
    poses: data.PoseSet,
    deadline: float,
    checkpoint: Callable[[], None],
    recipe: models.Preset = RECIPE,
    steps_at_one_rate: int = _STEPS_AT_ONE_RATE,
) -> None:
    """Trains every layer, the CRF and the finder too, until `time.monotonic` gives `deadline`."""
    frozen = [layer for layer in model.layers if not layer.trainable]
    (phase,) = phases(model, recipe)
    for layer in frozen:
        layer.trainable = True
    models.set_precision(model, "mixed_bfloat16")
    joined, spec = phase.joined(), PoseSpec.of(model)
    network = regularized(joined)
    network.compile(
        LayerwiseAdam(_TRUNK_RATE, _WARMUP_STEPS, learning_rate=_PEAK_RATE, beta_2=recipe.beta_2),
        joined.loss,
        joined.get_compile_config()["loss_weights"],
        {KEYPOINTS: PCK.for_skeleton(spec.skeleton, spec.crop_size)},
    )
    batches = phase.batches(poses, Scenes.of(poses), recipe, 0, 0, tf.distribute.InputContext())
    network.fit(
        read_ahead((_on_device(*batch) for batch in batches), 4),
        steps_per_epoch=steps_at_one_rate,
        epochs=sys.maxsize,
        callbacks=[_Decay(deadline, checkpoint)],
        shuffle=False,
        verbose=0,
    )
    models.set_precision(model, "float32")
    for layer in frozen:
        layer.trainable = False


def _on_device(inputs: tuple[tf.Tensor, ...], targets: dict[str, tf.Tensor]) -> tuple[Any, Any]:
    """The copies take as long as a step, so they skip the CRF's, which are the last stage's."""
    del targets[CRF]
    inputs, targets = jax.device_put(jax.tree.map(np.from_dlpack, (inputs, targets)))
    return inputs, targets | {CRF: targets[f"stage{len(RECIPE.stages)}"]}


class _Decay(keras.callbacks.Callback):
    """Lowers the rate to 0 at the deadline, from the end of the first epoch, which compiles."""

    def __init__(self, deadline: float, checkpoint: Callable[[], None]) -> None:
        super().__init__()
        self.deadline, self.checkpoint = deadline, checkpoint

    def on_epoch_end(self, epoch: int, logs: dict[str, float]) -> None:
        now = time.monotonic()
        if not epoch:
            self.start = self.saved = now
        left = max(self.deadline - now, 0)
        self.model.optimizer.learning_rate = _PEAK_RATE * left / (self.deadline - self.start)
        self.model.stop_training = not left
        figures = ", ".join(f"{name} {value:.1f}" for name, value in logs.items())
        print(f"Step {int(self.model.optimizer.iterations)}, {left:.0f} s left: {figures}")
        if not left or now - self.saved > _CHECKPOINT_SECONDS:
            self.checkpoint()
            self.saved = now


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--minutes", type=float, default=20)
    parser.add_argument("--init", type=Path, help="a trained model; by default DINOv2 alone")
    arguments = parser.parse_args()
    if keras.backend.backend() != "jax":
        parser.error("set KERAS_BACKEND=jax")
    if arguments.out.exists():
        parser.error(f"{arguments.out} exists")
    tf.config.set_visible_devices([], "GPU")
    poses = training_set(arguments.data)
    model = first_model(poses, arguments.init)

    def save() -> None:
        with written_whole(arguments.out) as draft:
            model.save(draft)

    fit(model, poses, time.monotonic() + 60 * arguments.minutes, save)
    save()


if __name__ == "__main__":
    main()
