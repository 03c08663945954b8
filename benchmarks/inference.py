"""Times each interface in a running process: `python -m benchmarks.inference [MODEL...]`."""

import sys
import tempfile
from pathlib import Path

import tensorflow as tf

from benchmarks import inputs
from benchmarks.timing import Work, best_times, print_table
from keras_partcrf import PoseEstimator, export
from keras_partcrf.io.images import read_image
from keras_partcrf.model_paths import SHIPPED


class Interfaces:
    def __init__(self, name: str, folder: Path) -> None:
        self.litert, self.keras = (PoseEstimator.load(name, runtime=x) for x in ("litert", "keras"))
        self.served = tf.saved_model.load(export.export_saved_model(self.keras, folder / name))

    def work(self, path: Path, side: int) -> dict[str, Work]:
        box, pixels, contents = inputs.box(side), read_image(path), tf.constant([path.read_bytes()])
        serve = self.served.signatures
        return {
            "Decoding the JPEG": lambda: read_image(path),
            "LiteRT, pixels and a box": lambda: self.litert.predict(pixels, box),
            "LiteRT, `detect` on pixels": lambda: self.litert.detect(pixels),
            "Keras, pixels and a box": lambda: self.keras.predict(pixels, box),
            "Keras, `detect` on pixels": lambda: self.keras.detect(pixels),
            "SavedModel, bytes and a box": lambda: serve["boxes"](
                image_bytes=contents, boxes=tf.constant(box[None])
            ),
            "SavedModel, `detect` on bytes": lambda: serve["detect"](contents),
        }


def main(*names: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        for name in names or SHIPPED:
            interfaces, columns = Interfaces(name, Path(folder)), []
            for side in inputs.SIZES.values():
                work = interfaces.work(inputs.write_photo(Path(folder), side), side)
                columns.append({k: best_times({k: run}, 0.3, 4)[k] for k, run in work.items()})
            rows = [[row, *(column[row] for column in columns)] for row in columns[0]]
            print_table([f"`{name}`, ms", *inputs.SIZES], rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
