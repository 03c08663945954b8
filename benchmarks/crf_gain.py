"""What the CRF adds to a frozen detector: `python -m benchmarks.crf_gain DATA MODEL [FORM...]`.

A new CRF of each form follows the model's last stage. They train side by side, on the same crops of
LSP and LSPET, mixed as in a training run, and are scored on LSP's test set. DATA holds the folders
`lsp` and `lspet`.
"""

import sys
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import keras
import numpy as np
import tensorflow as tf

from benchmarks.accuracy import bootstrap_interval, own_scores
from benchmarks.timing import print_table
from keras_partcrf import PoseEstimator, Skeleton, data, layers, models
from keras_partcrf.geometry import Tensor
from keras_partcrf.pipeline.batches import stream
from keras_partcrf.spec import CRF, KEYPOINTS, PoseSpec

STEPS = 500
BATCH_SIZE = 16
LEARNING_RATE = 2e-3
_CELLS_A_UNIT = 4.0  # Lets a displacement grow to a limb's length in few steps.


class Detector(NamedTuple):
    maps: Tensor
    features: Tensor
    skeleton: Skeleton
    centres: np.ndarray


def default(detector: Detector) -> Tensor:
    return layers.MeanFieldPartCRF()(detector.maps)


def fitted(detector: Detector, **options: object) -> Tensor:
    crf = layers.MeanFieldPartCRF(**options)
    maps = crf(detector.maps)
    crf.initialize_from(detector.centres)
    return maps


def sigmoid(detector: Detector) -> Tensor:
    return fitted(detector, beliefs="sigmoid")


def paper(detector: Detector) -> Tensor:
    kernel = layers.PositionKernel(components=1, filtering="lattice", trainable_shape=False)
    return fitted(detector, kernels=[kernel], beliefs="sigmoid")


def appearance(detector: Detector) -> Tensor:
    """Between mirrored joints, on three learned features."""
    order = detector.skeleton.mirror_order()
    twins = [(joint, twin) for joint, twin in enumerate(order) if joint < twin]
    kernel = layers.AppearanceKernel(feature_width=0.5, pairs=twins)
    guide = layers.SubPixel(3)(detector.features)
    return layers.MeanFieldPartCRF(kernels=[kernel])(detector.maps, guide=guide)


def displacement(detector: Detector) -> Tensor:
    """Between the ends of each limb, which point at each other."""
    ends = detector.skeleton.limb_ends
    steps = layers.SubPixel(4 * len(ends))(detector.features * _CELLS_A_UNIT)
    crf = layers.MeanFieldPartCRF(kernels=[layers.DisplacementKernel(pairs=ends)])
    return crf(detector.maps, displacements=steps)


FORMS = {f.__name__: f for f in (default, fitted, sigmoid, paper, appearance, displacement)}


def part_centres(batches: tf.data.Dataset, name: str) -> np.ndarray:
    """The peaks of some target maps, NaN where a part is unlabelled or out of view."""
    peaks = [layers.decode_heatmaps(targets[name]) for _, targets in batches.take(60)]
    return np.concatenate([np.where(tops[..., None] > 0.5, x, np.nan) for x, tops in peaks])


def main(folder: str, source: str, *names: str) -> None:
    keras.utils.set_random_seed(0)
    trained = models.load(source)
    trained.trainable = False
    spec = PoseSpec.of(trained)
    stage = [output for output in spec.outputs if output.name != CRF][-1]
    spec, last = replace(spec, outputs=(stage,)), trained.get_layer(stage.name)
    poses = data.load([Path(folder, name) for name in ("lsp", "lspet")])
    batches = stream(poses, spec, BATCH_SIZE, data.Augmentation())
    detector = Detector(last.output, last.input, spec.skeleton, part_centres(batches, stage.name))

    outputs = {name: FORMS[name](detector) for name in names or FORMS}
    model = keras.Model(trained.input, outputs)
    loss = dict.fromkeys(outputs, trained.loss[stage.name])
    model.compile(keras.optimizers.Adam(LEARNING_RATE), loss)
    shared = batches.map(lambda x, targets: (x, dict.fromkeys(outputs, targets[stage.name])))
    model.fit(shared, steps_per_epoch=STEPS, shuffle=False, verbose=0)

    test = data.load(Path(folder, "lsp"), "test")

    def scores(maps: Tensor) -> np.ndarray:
        named = {stage.name: maps, KEYPOINTS: layers.Keypoints(spec)(maps)}
        estimator = PoseEstimator(keras.Model(trained.input, named))
        return own_scores(test, estimator.predict(test.paths, test.boxes))

    before = scores(detector.maps)
    rows = [["none", f"{before.mean():.2f}", "", ""]]
    for name, maps in outputs.items():
        after = scores(maps)
        gains = after - before
        rows.append(
            [name, f"{after.mean():.2f}", f"{gains.mean():+.2f}", bootstrap_interval(gains)]
        )
    print_table([f"`{source}`, CRF", "LSP test PCK@0.2", "Gain", "95% bootstrap"], rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
