"""Times each way to get a pose in a running process: `python -m benchmarks.inference [MODEL...]`.

Set BLAZEPOSE_PYTHON to a Python that has `mediapipe==0.10.21` to time that peer too.
"""

import contextlib
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import tensorflow as tf

from benchmarks import inputs
from benchmarks.timing import Work, best_times, print_table
from examples.litert_pose import LiteRTPose
from keras_partcrf import PoseEstimator, export
from keras_partcrf.io.images import read_image
from keras_partcrf.model_paths import SHIPPED


@contextlib.contextmanager
def blazepose() -> Iterator[Callable[[Path], None] | None]:
    if "BLAZEPOSE_PYTHON" not in os.environ:
        yield None
        return
    command = [os.environ["BLAZEPOSE_PYTHON"], Path(__file__).with_name("blazepose_peer.py")]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as peer:

        def ask(path: Path) -> None:
            print(path, file=peer.stdin, flush=True)
            if peer.stdout.readline().strip() != "True":
                raise RuntimeError(f"BlazePose found nobody in {path}, so skipped half its work")

        yield ask


class Interfaces:
    def __init__(self, name: str, folder: Path) -> None:
        self.estimator = PoseEstimator.load(name)
        model = self.estimator.model
        self.bare = tf.function(lambda crops: model(crops)["keypoints"])
        self.crop = tf.constant(np.float32(inputs.photo(model.input_shape[1])[None]))
        self.served = tf.saved_model.load(export.export_saved_model(self.estimator, folder / name))
        paths = export.export_litert(model, folder / name)[:2]
        self.litert = {path.stem: LiteRTPose(str(path)) for path in paths}

    def work(self, path: Path, side: int) -> dict[str, Work]:
        box, pixels, contents = inputs.box(side), read_image(path), [path.read_bytes()]
        serve, predict = self.served.signatures, self.estimator.predict
        request = {"image_bytes": tf.constant(contents), "boxes": tf.constant(box[None])}
        return {
            "Bare network": lambda: self.bare(self.crop).numpy(),
            "Decoding the JPEG": lambda: tf.io.decode_jpeg(contents[0], 3),
            "Estimator, file and box": lambda: predict(path, box),
            "SavedModel, bytes and box": lambda: serve["boxes"](**request),
            "Estimator, pixels and box": lambda: predict(pixels, box),
            "LiteRT float32, pixels and box": lambda: self.litert["float32"](pixels, box),
            "LiteRT int8, pixels and box": lambda: self.litert["int8"](pixels, box),
            "Estimator, file alone": lambda: predict(path),
            "SavedModel, bytes alone": lambda: serve["serving_default"](request["image_bytes"]),
        }


def main(*names: str) -> None:
    with tempfile.TemporaryDirectory() as folder, blazepose() as peer:
        for name in names or SHIPPED:
            interfaces, columns = Interfaces(name, Path(folder)), []
            for side in inputs.SIZES.values():
                path = inputs.write_photo(Path(folder), side)
                work = interfaces.work(path, side)
                if peer:
                    work["BlazePose full, pixels alone"] = lambda path=path: peer(path)
                columns.append({k: best_times({k: run}, 0.5, 4)[k] for k, run in work.items()})
            rows = [[row, *(column[row] for column in columns)] for row in columns[0]]
            print_table([f"`{name}`, ms", *inputs.SIZES], rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
