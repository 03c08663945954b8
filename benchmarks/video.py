"""Times video: `python -m benchmarks.video CLIP FIRST_FRAME FRAMES`.

Choose frames that show one person at full length. Set BLAZEPOSE_PYTHON to a Python that has
`mediapipe==0.10.21` to time that peer too.
"""

import itertools
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import av
import cv2
import numpy as np

from benchmarks.commands import measure
from benchmarks.timing import best_times, print_table
from keras_partcrf import PoseEstimator
from keras_partcrf.io.video import Video
from keras_partcrf.io.video_writer import video_writer

ROUNDS = 3


def ours(estimator: PoseEstimator, frames: np.ndarray, fps: float) -> tuple[float, float]:
    start = time.perf_counter()
    found = sum(len(poses) > 0 for poses in estimator.track(frames, fps))
    return time.perf_counter() - start, found


def blazepose(path: Path) -> tuple[float, ...]:
    command = [os.environ["BLAZEPOSE_PYTHON"], Path(__file__).with_name("blazepose_peer.py")]
    done = subprocess.run(command, input=f"{path}\n", capture_output=True, text=True, check=True)
    return tuple(map(float, done.stdout.split()))


def against_the_peer(frames: np.ndarray, fps: float, folder: Path) -> None:
    np.save(folder / "frames.npy", frames)
    fast, base = map(PoseEstimator.load, ("fast", "base"))
    tools = {"`fast`": lambda: ours(fast, frames, fps), "`base`": lambda: ours(base, frames, fps)}
    if "BLAZEPOSE_PYTHON" in os.environ:
        tools["BlazePose full"] = lambda: blazepose(folder / "frames.npy")
    rounds = [[run() for run in tools.values()] for _ in range(ROUNDS)]
    best = map(min, zip(*rounds, strict=True))
    rows = [
        [name, 1e3 * seconds / len(frames), 100 * found / len(frames)]
        for name, (seconds, found) in zip(tools, best, strict=True)
    ]
    print_table(["One person, finding included", "ms a frame", "Frames with a pose, %"], rows)


def write_1080p(frames: np.ndarray, fps: float, path: Path) -> None:
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", round(fps), {"preset": "veryfast"})
        stream.width, stream.height = 1920, 1080
        for frame in frames:
            container.mux(
                stream.encode(av.VideoFrame.from_ndarray(cv2.resize(frame, (1920, 1080))))
            )
        container.mux(stream.encode())


def through_the_command(path: Path) -> None:
    video, rows = Video(path), []
    frames = list(video)

    def encode() -> None:
        with video_writer(path.with_name("copy.mp4"), video.size, video.fps) as write:
            for frame in frames:
                write(frame)

    for name in "fast", "base":
        estimator = PoseEstimator.load(name)
        work = {
            "decode": lambda: sum(1 for _ in Video(path)),
            "track": lambda x=estimator: list(x.track((y.pixels for y in frames), video.fps)),
            "encode": encode,
        }
        alone = [ms / len(frames) for ms in best_times(work, 0, 2).values()]
        words = "predict", path, "--model", name, "--out", path.parent / "out", "--overwrite"
        seconds, megabytes = min(measure(*words) for _ in range(2))
        whole = 1e3 * seconds / len(frames)
        rows.append([f"`{name}`", *alone, whole, whole / max(alone), megabytes])
    header = ["Decoding", "Tracking", "Encoding", "The command", "Over the slowest", "Peak MB"]
    print_table(["1080p, ms a frame", *header], rows)


def main(clip: str, first: str, count: str) -> None:
    video = Video(clip)
    frames = np.array(
        [x.pixels for x in itertools.islice(video, int(first), int(first) + int(count))]
    )
    with tempfile.TemporaryDirectory() as name:
        against_the_peer(frames, video.fps, Path(name))
        write_1080p(frames, video.fps, Path(name, "large.mp4"))
        through_the_command(Path(name, "large.mp4"))


if __name__ == "__main__":
    main(*sys.argv[1:])
