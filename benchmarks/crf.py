"""Measures the CRF layer against one pydensecrf filter a pair: `python -m benchmarks.crf`."""

import keras
import numpy as np
import tensorflow as tf

from benchmarks.densecrf_peer import PeerLattice
from benchmarks.timing import Work, best_times, print_table
from keras_partcrf.layers import MeanFieldPartCRF, PositionKernel
from keras_partcrf.layers.crf.grid import Grid

PAPER = {"components": 1, "trainable_shape": False}


def make_layer(size: int, parts: int, keep: float = 1, **kernel: object) -> MeanFieldPartCRF:
    """A layer fitted to made-up poses, with random compatibilities."""
    random = np.random.default_rng(0)
    pose = random.uniform(0.3, 0.7, (parts, 2)) * size
    layer = MeanFieldPartCRF(kernels=[PositionKernel(**kernel)])
    layer.initialize_from(pose + random.normal(0, 3, (300, parts, 2)))
    shape = layer.kernels[0].compatibilities()[0].shape
    layer.kernels[0].set_compatibilities(*random.normal(0, 1e-3, (2, *shape)))
    layer.prune(keep)
    return layer


def make_heatmaps(batch: int, size: int, parts: int) -> tf.Tensor:
    return tf.constant(np.random.default_rng(1).random((batch, size, size, parts), "float32") ** 8)


def peer_messages(size: int, parts: int) -> Work:
    """Three filters of both labels for each pair, on one image. Nothing else is counted."""
    whitening = make_layer(size, parts, **PAPER).kernels[0].gaussians().whitening()[:, 0].numpy()
    lattices = [
        PeerLattice(features) for features in Grid(size, size).positions().numpy() @ whitening
    ]
    beliefs = np.random.default_rng(1).random((size * size, 2), "float32")

    def run() -> None:
        for lattice in lattices * 3:
            lattice.filter(beliefs)

    return run


def prediction(layer: MeanFieldPartCRF, heatmaps: tf.Tensor) -> Work:
    traced = tf.function(lambda x: layer(x, training=False))
    return lambda: traced(heatmaps)


def gradients(layer: MeanFieldPartCRF, heatmaps: tf.Tensor) -> Work:
    @tf.function
    def traced(x: tf.Tensor) -> list[tf.Tensor]:
        with tf.GradientTape() as tape:
            tape.watch(x)
            loss = keras.ops.mean(layer(x, training=True) ** 2)
        return tape.gradient(loss, [x, *layer.trainable_weights])

    return lambda: traced(heatmaps)


def compare(size: int, parts: int, cases: list[tuple[str, int, dict]]) -> list[list[object]]:
    rows, peer = [], peer_messages(size, parts)
    for name, batch, options in cases:
        run = prediction(make_layer(size, parts, **options), make_heatmaps(batch, size, parts))
        # A served model is called again and again, so one call in each turn has warm caches.
        times = best_times({"peer": peer, "first": run, "second": run}, seconds=1.5)
        ours = min(times["first"], times["second"]) / batch
        rows.append(
            [name, f"{size} x {size}", parts, batch, times["peer"], ours, times["peer"] / ours]
        )
    return rows


def main() -> None:
    lattice = {"filtering": "lattice"}
    cases = [
        ("Default", 1, {}),
        ("Default", 10, {}),
        ("Lattice, 1 Gaussian", 10, lattice | PAPER),
        ("Lattice, 1 Gaussian", 1, lattice | PAPER),
        ("Lattice, 4 Gaussians", 10, lattice),
        ("Lattice, 1 Gaussian, a quarter kept", 10, lattice | PAPER | {"keep": 0.25}),
    ]
    rows = compare(64, 24, cases)
    for size, parts in (32, 14), (48, 25), (128, 24):
        rows += compare(size, parts, cases[:1])
    print_table(["Layer", "Maps", "Parts", "Batch", "pydensecrf ms", "Layer ms", "Speed-up"], rows)

    steps = {
        "Default, 48 x 48, 25 parts, batch 24": gradients(
            make_layer(48, 25), make_heatmaps(24, 48, 25)
        ),
        "Lattice, 1 fixed Gaussian, 64 x 64, 24 parts, batch 10": gradients(
            make_layer(64, 24, **lattice, **PAPER), make_heatmaps(10, 64, 24)
        ),
    }
    print_table(["Forward and backward", "ms a batch"], list(best_times(steps, 2).items()))


if __name__ == "__main__":
    main()
