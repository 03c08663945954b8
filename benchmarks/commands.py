"""Times `partcrf` from a cold start: `python -m benchmarks.commands`."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import cv2
import numpy as np

from benchmarks import inputs
from benchmarks.timing import print_table

COUNT = 100


# A child's peak memory starts at its parent's, so a small process launches the one measured.
_LAUNCH = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
"""


def measure(*words: object, program: str = "partcrf") -> list[float]:
    """Seconds and peak megabytes."""
    command = [sys.executable, "-c", _LAUNCH, Path(sys.executable).with_name(program), *words]
    return list(map(float, subprocess.check_output(list(map(str, command))).split()))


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
        imports = ("-c", "import tensorflow, keras")
        rows = [
            [
                "Importing TensorFlow and Keras",
                *min(measure(*imports, program="python") for _ in range(3)),
            ]
        ]
        for case, words in cases.items():
            rows.append(
                [f"`predict`, {case}", *min(measure("predict", *words, *out) for _ in range(3))]
            )
    print_table(["`partcrf`, with `base`", "Seconds", "Peak MB"], rows)


if __name__ == "__main__":
    main()
