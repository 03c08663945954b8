"""Times training and prediction with and without the CRF: `python -m benchmarks.training`."""

import functools
import tempfile
from pathlib import Path

from benchmarks.inputs import pose_set
from benchmarks.timing import best_times, print_table
from keras_partcrf import data, models
from keras_partcrf.training.hardware import fastest_precision


def compare(folder: Path, name: str) -> list[list[object]]:
    size = models.preset(name).batch_size
    model, poses = models.load(name), pose_set(folder, size)
    models.set_precision(model, fastest_precision())
    steps, predictions = {}, {}
    for each in models.without_crf(model), model:
        crops, targets = next(iter(data.batches(poses, each, size)))
        steps[id(each)] = functools.partial(each.train_on_batch, crops, targets)
        predictions[id(each)] = functools.partial(each.predict_on_batch, crops[:1])
    # Predictions go first: a graph keeps its spectra only while the weights stay the same.
    times = {
        "prediction, one crop": best_times(predictions, seconds=6),
        f"training step, {size} crops": best_times(steps, rounds=6),
    }
    return [
        [f"`{name}`, {work}", plain, with_crf, with_crf / plain]
        for work, pair in times.items()
        for plain, with_crf in [pair.values()]
    ]


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        rows = compare(Path(folder), "base")
    print_table(["Work", "Without the CRF, ms", "With it, ms", "Ratio"], rows)


if __name__ == "__main__":
    main()
