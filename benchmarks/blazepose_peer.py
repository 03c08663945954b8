"""Times BlazePose full, with its detector. It runs in an environment of its own, with
`mediapipe==0.10.21`: for each picture's path on standard input, it answers with one line."""

import functools
import sys

import cv2
from mediapipe.python.solutions.pose import Pose

read = functools.cache(lambda path: cv2.cvtColor(cv2.imread(path), cv2.COLOR_BGR2RGB))
with Pose(static_image_mode=True, model_complexity=1) as pose:
    for line in sys.stdin:
        print(pose.process(read(line.strip())).pose_landmarks is not None, flush=True)
