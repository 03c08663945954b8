"""Measures the permutohedral op against pydensecrf: `python -m benchmarks.op [TABLE...]`."""

import argparse
import functools
import itertools
import os
import subprocess
import sys
from collections.abc import Callable, Iterator

import numpy as np
import skimage
import tensorflow as tf

from benchmarks.densecrf_peer import PeerLattice
from benchmarks.timing import Work, best_times, peak_megabytes, print_table
from keras_partcrf import ops

SIZES = [(64, 64), (256, 256), (512, 512), (1080, 1920)]
DIMS = [2, 3, 5]
CHANNELS = [2, 21, 64]


def photo_features(
    size: tuple[int, int], dims: int, pixels: float | None = None, levels: float = 13
) -> np.ndarray:
    """Position, then grey or colour, by default at the widths of pydensecrf's README."""
    photo = tf.image.resize(skimage.data.astronaut(), size, antialias=True).numpy()
    position = np.indices(size).transpose(1, 2, 0) / (pixels or (3 if dims == 2 else 80))
    colour = {2: photo[..., :0], 3: photo.mean(-1, keepdims=True), 5: photo}[dims]
    features = np.dstack([position, colour / levels]).reshape(-1, dims)
    return np.ascontiguousarray(features, np.float32)


def random_values(*shape: int, seed: int = 0) -> np.ndarray:
    return np.random.default_rng(seed).random(shape, np.float32)


def contenders(features: np.ndarray, channels: int) -> dict[str, Work]:
    """One build and one filter, by the peer and by an eager call of the op."""
    values = random_values(len(features), channels)
    tensors = tf.constant(values[None]), tf.constant(features[None])

    return {
        "peer": lambda: PeerLattice(features).filter(values),
        "op": lambda: ops.permutohedral_filter(*tensors),
    }


def cells() -> Iterator[tuple[list[object], dict[str, Work]]]:
    for size, dims in itertools.product(SIZES, DIMS):
        features = photo_features(size, dims)
        for channels in CHANNELS:
            yield [f"{size[1]} x {size[0]}", dims, channels], contenders(features, channels)


def headline() -> None:
    rows = []
    for pixels, levels in [(80, 13), (8, 4)]:
        work = contenders(photo_features((512, 512), 5, pixels, levels), 21)
        for threads in (1, 2):
            ops.set_threads(threads)
            peer, op = best_times(work, seconds=2).values()
            rows.append([f"{pixels} px, {levels} levels", threads, peer, op, peer / op])
    print_table(["512 x 512, D 5, C 21", "Threads", "pydensecrf ms", "Op ms", "Speed-up"], rows)


def speed() -> None:
    rows = []
    for cell, work in cells():
        peer, op = best_times(work, seconds=0.4).values()
        rows.append([*cell, peer, op, peer / op])
    print_table(["Picture", "D", "C", "pydensecrf ms", "Op ms", "Speed-up"], rows)


def memory() -> None:
    # Only in a process where every large block goes back to the system is the peak seen whole.
    plain_allocator = {"TF_ENABLE_ONEDNN_OPTS": "0", "MALLOC_MMAP_THRESHOLD_": "16384"}
    if not plain_allocator.items() <= os.environ.items():
        command = [sys.executable, "-m", "benchmarks.op", "memory"]
        subprocess.run(command, env=os.environ | plain_allocator, check=True)
        return
    for run in contenders(photo_features((256, 256), 5), 21).values():
        run()  # Starts the threads and pages in the code.
    rows = [[*cell, *map(peak_megabytes, work.values())] for cell, work in cells()]
    print_table(["Picture", "D", "C", "pydensecrf MB", "Op MB"], rows)


def relative_error(estimate: np.ndarray, exact: np.ndarray) -> float:
    return float(np.linalg.norm(estimate - exact) / np.linalg.norm(exact))


def accuracy() -> None:
    rows = []
    size = (128, 128)
    colours = photo_features(size, 5, levels=255)[:, 2:]
    values = np.hstack([colours, random_values(len(colours), 3), np.ones_like(colours[:, :1])])
    sample = np.random.default_rng(0).choice(len(values), 1000, replace=False)
    for dims, pixels in [(2, 3), (2, 10), (3, 5), (3, 20), (5, 5), (5, 20), (5, 80)]:
        features = photo_features(size, dims, pixels)
        distances = sum((axis[sample, None] - axis) ** 2 for axis in features.T)
        exact = np.exp(-np.minimum(distances, 100) / 2) @ values
        peer = PeerLattice(features).filter(values)[sample]
        lattice = ops.Lattice(features[None])
        means = lattice.filter(values[None], normalize=True).numpy()[0, sample]
        errors = [
            100 * relative_error(estimate[:, columns], (exact / exact[:, -1:])[:, columns])
            for columns in (slice(0, 3), slice(3, 6))
            for estimate in (peer / peer[:, -1:], means)
        ]
        sums = lattice.filter(values[None]).numpy()[0, sample]
        rows.append([dims, pixels, *errors, 100 * relative_error(sums, exact)])
    header = ["Photo, pydensecrf %", "Photo, op %", "Noise, pydensecrf %", "Noise, op %"]
    print_table(["D", "Width, px", *header, "Unnormalised, op %"], rows)


def adjoint() -> None:
    rows = []
    for dims in DIMS:
        features = photo_features((512, 512), dims)[None]
        x, y = (tf.constant(random_values(1, 512 * 512, 21, seed=seed) - 0.5) for seed in (0, 1))
        with tf.GradientTape() as tape:
            tape.watch(x)
            filtered = ops.permutohedral_filter(x, features, features + 0.7)
        forward = np.sum(filtered.numpy() * y.numpy(), dtype=np.float64)
        backward = np.sum(x.numpy() * tape.gradient(filtered, x, y).numpy(), dtype=np.float64)
        rows.append([dims, abs(forward - backward) / abs(forward)])
    print_table(["D", "<Ax, y> against <x, A'y>, relative"], rows)


def pass_messages(features: tf.Tensor, queries: tf.Tensor, maps: tf.Tensor) -> tf.Tensor:
    """Three rounds of messages between all pairs of maps, on one set of lattices."""
    sources, targets = np.nonzero(~np.eye(len(maps), dtype=bool))
    lattice = ops.Lattice(features, queries)
    for _ in range(3):
        maps = lattice.filter_pairs(maps, sources, targets, np.full(len(sources), 1e-3), len(maps))
    return maps


def pairs() -> None:
    rows = []
    shifts = 32 * random_values(24 * 23, 1, 2) - 16
    for width, channels in [(2, 10), (5, 1), (5, 10), (5, 24)]:
        grid = photo_features((64, 64), 2, width)
        arrays = grid + 0 * shifts, grid + shifts / width, random_values(24, 64 * 64, channels)
        work = functools.partial(pass_messages, *map(tf.constant, arrays))
        rows.append([width, channels, *best_times({"op": work}).values()])
    print_table(["552 pairs, 64 x 64: width, cells", "C", "Build and 3 filters, ms"], rows)


TABLES: dict[str, Callable[[], None]] = {
    table.__name__: table for table in (headline, speed, memory, accuracy, adjoint, pairs)
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", help=f"some of {', '.join(TABLES)}; all by default")
    for name in parser.parse_args().tables or TABLES:
        if name not in TABLES:
            parser.error(f"no table is called {name}")
        ops.set_threads(2)
        TABLES[name]()


if __name__ == "__main__":
    main()
