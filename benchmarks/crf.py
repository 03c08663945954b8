"""Measures both CRF layers against pydensecrf: `python -m benchmarks.crf [TABLE...]`."""

import sys
import time
from functools import partial

import keras
import numpy as np
import skimage
import tensorflow as tf

from benchmarks.densecrf_peer import PeerLattice, peer_crf
from benchmarks.timing import Work, best_times, print_table, status_megabytes
from keras_partcrf.layers import DenseCRF, HeatmapLoss, MeanFieldPartCRF, PositionKernel
from keras_partcrf.layers.crf.grid import Grid

PAPER = {"components": 1, "filtering": "lattice", "trainable_shape": False}


def made_up_centres(size: int, parts: int) -> np.ndarray:
    random = np.random.default_rng(0)
    return random.uniform(0.3, 0.7, (parts, 2)) * size + random.normal(0, 3, (2000, parts, 2))


def make_layer(size: int, parts: int, keep: float = 1, **kernel: object) -> MeanFieldPartCRF:
    """A layer fitted to made-up poses, with random couplings."""
    layer = MeanFieldPartCRF(kernels=[PositionKernel(**kernel)])
    layer.build((None, size, size, parts))
    layer.initialize_from(made_up_centres(size, parts)[:300])
    shape = layer.kernels[0].compatibilities()[0].shape
    layer.kernels[0].set_compatibilities(np.random.default_rng(0).normal(0, 0.4, shape))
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
        times = best_times({"peer": peer, "first": run, "second": run}, seconds=1)
        ours = min(times["first"], times["second"]) / batch
        rows.append(
            [name, f"{size} x {size}", parts, batch, times["peer"], ours, times["peer"] / ours]
        )
    return rows


def many_parts() -> None:
    """A new layer's wait and memory. It comes first, as the peak is the whole process's."""
    rows = []
    for parts in 24, 133:
        heatmaps, centres = make_heatmaps(12, 64, parts), made_up_centres(64, parts)
        start = time.perf_counter()
        layer = MeanFieldPartCRF()
        model = keras.Sequential([keras.Input(heatmaps.shape[1:]), layer])
        layer.initialize_from(centres)
        model.compile("adam", HeatmapLoss())
        model.train_on_batch(heatmaps, heatmaps)
        model.predict_on_batch(heatmaps)
        wait = time.perf_counter() - start
        step = best_times({"step": partial(model.train_on_batch, heatmaps, heatmaps)}, 0)["step"]
        pairs = len(layer.kernels[0].directed_pairs)
        rows.append([parts, pairs, wait, step, status_megabytes("VmHWM")])
    header = "Parts, 64 x 64, batch 12", "Pairs", "Fitting and tracing s", "Step ms", "Process MB"
    print_table(header, rows)


def messages() -> None:
    cases = [
        ("Default", 1, {}),
        ("Default", 10, {}),
        ("Precise", 1, {"precise": True}),
        ("Lattice, 1 Gaussian", 10, PAPER),
        ("Lattice, 1 Gaussian", 1, PAPER),
        ("Lattice, 1 Gaussian, a quarter kept", 10, PAPER | {"keep": 0.25}),
    ]
    rows = compare(64, 24, cases)
    for size, parts in (32, 14), (128, 24):
        rows += compare(size, parts, cases[:1])
    print_table(["Layer", "Maps", "Parts", "Batch", "pydensecrf ms", "Layer ms", "Speed-up"], rows)


def backward() -> None:
    heatmaps = make_heatmaps(10, 64, 24)
    steps = {
        "Default": gradients(make_layer(64, 24), heatmaps),
        "Lattice, 1 fixed Gaussian": gradients(make_layer(64, 24, **PAPER), heatmaps),
    }
    header = "Forward and backward, 64 x 64, 24 parts", "ms a batch of 10"
    print_table(header, list(best_times(steps).items()))


def made_up_segmentation(image: np.ndarray, classes: int) -> np.ndarray:
    """[H, W, classes] probabilities of an image's regions, seen coarsely and with noise."""
    regions = skimage.segmentation.slic(image, 3 * classes, start_label=0) % classes
    coarse = skimage.filters.gaussian(np.eye(classes)[regions], 6, channel_axis=-1)
    odds = np.exp(4 * coarse + np.random.default_rng(0).normal(0, 1, coarse.shape))
    return (odds / odds.sum(axis=-1, keepdims=True)).astype("float32")


def dense() -> None:
    image = skimage.data.astronaut()
    probabilities = made_up_segmentation(image, 21)
    inputs, layer = (probabilities[None], image[None]), DenseCRF()
    work = {
        "pydensecrf": partial(peer_crf, probabilities, image),
        "`DenseCRF`, called": partial(layer, *inputs),
        "`DenseCRF`, traced": partial(tf.function(layer), *inputs),
    }
    labels = {name: np.argmax(run(), axis=-1) for name, run in work.items()}
    times = best_times(work)
    rows = [
        [name, ms, times["pydensecrf"] / ms, f"{np.mean(labels[name] == labels['pydensecrf']):.2%}"]
        for name, ms in times.items()
    ]
    print_table(["512 x 512, 21 classes, 5 iterations", "ms", "Speed-up", "Same label"], rows)


TABLES = {table.__name__: table for table in (many_parts, messages, backward, dense)}

if __name__ == "__main__":
    for name in sys.argv[1:] or TABLES:
        TABLES[name]()
