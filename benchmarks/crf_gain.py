"""Does the CRF pay for its time? `python -m benchmarks.crf_gain DATA MODEL MINUTES [KERNEL...]`.

A model loses its CRF. Its detector trains on for the same minutes alone, and jointly with a new CRF
of each kind. DATA holds the folders `lsp`, `lspet` and `mpii_sports`.
"""

import sys
import time
from collections.abc import Callable
from pathlib import Path

import keras
import numpy as np

from benchmarks.accuracy import bootstrap_interval, own_scores
from benchmarks.timing import print_table
from keras_partcrf import PoseEstimator, Skeleton, data, layers, models
from keras_partcrf.geometry import Tensor
from keras_partcrf.models.building import assemble, initialize_crf
from keras_partcrf.pipeline.batches import stream
from keras_partcrf.spec import CRF, PoseSpec

BATCH_SIZE = 8
LEARNING_RATE = 1.5e-3
TRUNK_RATE = 0.01
_CELLS_A_UNIT = 4.0  # Lets a displacement grow to a limb's length in few steps.


def mixture(maps: Tensor, features: Tensor, skeleton: Skeleton) -> Tensor:
    return layers.MeanFieldPartCRF(name=CRF)(maps)


def papers(maps: Tensor, features: Tensor, skeleton: Skeleton) -> Tensor:
    kernel = layers.PositionKernel(components=1, filtering="lattice", trainable_shape=False)
    return layers.MeanFieldPartCRF(kernels=[kernel], name=CRF)(maps)


def appearance(maps: Tensor, features: Tensor, skeleton: Skeleton) -> Tensor:
    """Between mirrored joints, on three learned features."""
    twins = [(joint, twin) for joint, twin in enumerate(skeleton.mirror_order()) if joint < twin]
    kernel = layers.AppearanceKernel(feature_width=0.5, pairs=twins)
    guide = layers.SubPixel(3, name="guide")(features)
    return layers.MeanFieldPartCRF(kernels=[kernel], name=CRF)(maps, guide=guide)


def displacement(maps: Tensor, features: Tensor, skeleton: Skeleton) -> Tensor:
    """Between the ends of each limb, which point at each other."""
    kernel = layers.DisplacementKernel(pairs=skeleton.limb_ends)
    steps = layers.SubPixel(4 * len(skeleton.limbs), name="steps")(features * _CELLS_A_UNIT)
    return layers.MeanFieldPartCRF(kernels=[kernel], name=CRF)(maps, displacements=steps)


KERNELS = {kind.__name__: kind for kind in (mixture, papers, appearance, displacement)}


def detector_with(
    source: str, crf: Callable[..., Tensor] | None, poses: data.PoseSet
) -> keras.Model:
    trained = models.load(source)
    spec, maps = PoseSpec.of(trained), dict(trained.output)
    last = trained.get_layer(spec.outputs[-2].name)
    if crf:
        maps[CRF] = crf(last.output, last.input, spec.skeleton)
    else:
        # The last stage's loss counts twice here too, as it does before a new CRF.
        maps[CRF] = keras.layers.Identity(name=CRF)(last.output)
    optimizer = models.FineTuningAdam(TRUNK_RATE, 10, beta_2=0.99)
    model = assemble(trained.input, maps, spec, trained.loss, optimizer)
    initialize_crf(model, poses, data.Augmentation())
    return model


def train_for(seconds: float, model: keras.Model, poses: data.PoseSet) -> int:
    """Returns the steps made. The clock starts after the first, which traces the graph."""
    batches = iter(stream(poses, model, BATCH_SIZE, data.Augmentation(), seed=1))
    model.train_on_batch(*next(batches))
    end = time.perf_counter() + seconds
    while (left := end - time.perf_counter()) > 0:
        model.optimizer.learning_rate = LEARNING_RATE * left / seconds
        model.train_on_batch(*next(batches))
    return int(model.optimizer.iterations)


def main(folder: str, source: str, minutes: str, *names: str) -> None:
    kinds = {"none": None} | {name: KERNELS[name] for name in names or KERNELS}
    poses = data.load([Path(folder, name) for name in ("lsp", "lspet", "mpii_sports")])
    test = data.load(Path(folder, "lsp"), "test")
    scores: dict[str, np.ndarray] = {}
    rows = []
    for name, crf in kinds.items():
        keras.utils.set_random_seed(0)
        model = detector_with(source, crf, poses)
        steps = train_for(60 * float(minutes), model, poses)
        scores[name] = own_scores(test, PoseEstimator(model).predict(test.paths, test.boxes))
        gains = scores[name] - scores["none"]
        rows.append([name, steps, f"{scores[name].mean():.2f}", bootstrap_interval(gains)])
        print(*rows[-1], file=sys.stderr, flush=True)
    print_table([f"`{source}`, kernel", "Steps", "LSP test PCK@0.2", "Gain, 95% bootstrap"], rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
