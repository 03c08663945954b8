"""Times BlazePose full in its video mode. It runs in an environment of its own, with
`mediapipe==0.10.21`: for each `.npy` file of RGB frames on standard input, it answers with the
seconds that they took and the number that had a pose."""

import sys
import time

import numpy as np
from mediapipe.python.solutions.pose import Pose

for line in sys.stdin:
    frames = np.load(line.strip())
    with Pose(static_image_mode=False, model_complexity=1) as pose:
        pose.process(np.zeros_like(frames[0]))  # Its first call sets the graph up.
        start = time.perf_counter()
        found = sum(pose.process(frame).pose_landmarks is not None for frame in frames)
        print(time.perf_counter() - start, found, flush=True)
