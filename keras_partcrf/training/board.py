"""What TensorBoard shows of a run."""

from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

from keras_partcrf.drawing.poses import draw_pose, sheet
from keras_partcrf.drawing.samples import overlay_heatmaps
from keras_partcrf.models import crf_of
from keras_partcrf.spec import KEYPOINTS, PoseSpec


class Board:
    """Writes scalars and pictures into `train` and `validation` under a folder."""

    def __init__(self, folder: Path) -> None:
        self.writers = {
            side: tf.summary.create_file_writer(str(folder / side))
            for side in ("train", "validation")
        }

    def scalars(self, side: str, logs: dict[str, float], step: int) -> None:
        with self.writers[side].as_default(step):
            for name, value in logs.items():
                tf.summary.scalar(name.removeprefix(f"{KEYPOINTS}_"), value)

    def pictures(self, model: keras.Model, crops: np.ndarray, step: int) -> None:
        spec, outputs = PoseSpec.of(model), model(crops, training=False)
        panels = {
            "poses": [
                draw_pose(crop, pose[:, :2], spec.skeleton, pose[:, 2])
                for crop, pose in zip(crops, outputs[KEYPOINTS].numpy(), strict=True)
            ]
        }
        for output in spec.outputs:
            maps = outputs[output.name].numpy()[..., : -1 if output.background else None]
            panels[f"heatmaps/{output.name}"] = list(map(overlay_heatmaps, crops, maps))
        with self.writers["validation"].as_default(step):
            for name, pictures in panels.items():
                tf.summary.image(name, sheet(pictures, 4)[None])
            if crf := crf_of(model):
                influence = np.abs(crf.influence())
                shades = influence / max(influence.max(), 1e-12)
                tf.summary.image("crf/influence", np.kron(shades, np.ones((8, 8)))[None, ..., None])
                for weight in crf.trainable_weights:
                    tf.summary.histogram(weight.path, weight.numpy())
        for writer in self.writers.values():
            writer.flush()

    def close(self) -> None:
        for writer in self.writers.values():
            writer.close()
