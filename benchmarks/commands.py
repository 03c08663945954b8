"""Times `partcrf` from a cold start: `python -m benchmarks.commands`."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np

from benchmarks import inputs
from benchmarks.timing import print_table

COUNT = 100


def measure(*words: object) -> list[float]:
    """Seconds and peak megabytes."""
    command = [Path(sys.executable).with_name("partcrf"), *map(str, words)]
    start = time.perf_counter()
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, child.returncode, usage = os.wait4(child.pid, 0)
    if child.returncode:
        sys.exit(f"partcrf {words[0]} failed")
    return [time.perf_counter() - start, usage.ru_maxrss / 1024]


def write_inputs(folder: Path) -> None:
    small = inputs.write_photo(folder, 200)
    inputs.write_photo(folder, 3500)
    (folder / "many").mkdir()
    for number in range(COUNT):
        (folder / "many" / f"{number}.jpg").write_bytes(small.read_bytes())
    boxes = [{"image_id": number, "bbox": inputs.box(200).tolist()} for number in range(COUNT)]
    (folder / "boxes.json").write_text(json.dumps(boxes))
    video = cv2.VideoWriter(str(folder / "v.mp4"), cv2.VideoWriter.fourcc(*"mp4v"), 25, (720, 720))
    for frame in range(COUNT):
        video.write(np.roll(inputs.photo(720)[..., ::-1], frame // 2, axis=1))
    video.release()


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_inputs(folder)
        boxes, out = ["--boxes", folder / "boxes.json"], ["--out", folder / "out", "--overwrite"]
        cases = {
            "one picture, 200 x 200": [folder / "200.jpg"],
            "one picture, 3,500 x 3,500": [folder / "3500.jpg"],
            f"{COUNT} small pictures with boxes": [folder / "many", *boxes],
            f"{COUNT} frames of video, 720 x 720": [folder / "v.mp4"],
        }
        rows = [["`--help`", measure("--help")[0], ""]]  # Its peak is below this process's own.
        rows += [[f"`predict`, {case}", *measure("predict", *x, *out)] for case, x in cases.items()]
    print_table(["`partcrf`, with `base`", "Seconds", "Peak MB"], rows)


if __name__ == "__main__":
    main()
