"""Tiny models and pictures with known answers."""

import subprocess
import sys
from pathlib import Path

import keras
import numpy as np

from keras_partcrf import Skeleton, layers
from keras_partcrf.spec import PoseSpec

ROOT = Path(__file__).parent.parent
COMMAND = Path(sys.executable).with_name("partcrf")
TINY = {"trunk": "paper", "crop_size": 32, "width": 8, "batch_size": 4, "warmup_steps": 0}
TINY["view_size"] = 64
DOTS = Skeleton(["red", "green", "blue"], [("red", "green")], [("green", "blue")])


def dots(points, width, height, sigma=4.0):
    """A black picture with a Gaussian spot in each colour channel, at [3, 2] points."""
    x, y = np.asarray(points, np.float32).T
    across = np.exp(-0.5 * ((np.arange(width)[:, None] - x) / sigma) ** 2)
    down = np.exp(-0.5 * ((np.arange(height)[:, None] - y) / sigma) ** 2)
    return (np.float32(255 * down[:, None]) * np.float32(across) + 0.5).astype(np.uint8)


def dot_model(crf=None, **spec):
    """A pose model whose heatmaps are the picture's own channels, so it finds `dots` exactly."""
    images = keras.Input((64, 64, 3))
    maps = keras.layers.AveragePooling2D(2)(keras.layers.Rescaling(1 / 255)(images))
    maps = crf(maps) if crf else maps
    keypoints = layers.Keypoints(PoseSpec(DOTS, 64, 32, **spec))(maps)
    return keras.Model(images, {"heatmaps": maps, "keypoints": keypoints})


def run(*words, status=0, **options):
    """Runs a program, and checks its exit status."""
    done = subprocess.run(list(map(str, words)), capture_output=True, text=True, **options)
    assert done.returncode == status, done.stderr[-3000:]
    return done


def python(*words, **options):
    return run(sys.executable, *words, **options).stdout
