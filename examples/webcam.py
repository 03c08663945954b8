"""Follows everyone in front of a camera, live in a window. Close the window to stop.

python examples/webcam.py [CAMERA_NUMBER_OR_VIDEO]
"""

import sys
import time

import cv2
from matplotlib import pyplot as plt

from keras_partcrf import PoseEstimator, drawing
from keras_partcrf.estimator import Tracker

source = sys.argv[1] if len(sys.argv) > 1 else "0"
camera = cv2.VideoCapture(int(source) if source.isdigit() else source)
camera.set(cv2.CAP_PROP_BUFFERSIZE, 1)  # Frames that wait in a queue would show late.
ready, frame = camera.read()
if not ready:
    sys.exit(f"Camera or video {source} gives no frames")

tracker = Tracker(PoseEstimator.load("fast"), smooth=True)
# The OpenCV that comes with the package has no windows, so Matplotlib shows the frames.
window = plt.figure("keras_partcrf")
axes = window.add_axes((0, 0, 1, 1))
axes.set_axis_off()
view = axes.imshow(frame, interpolation="nearest")
window.show()

start, number, identities = time.monotonic(), 0, set()
while ready and plt.fignum_exists(window.number):
    pixels = cv2.cvtColor(frame, cv2.COLOR_BGR2RGB)
    poses = tracker(pixels, time.monotonic() - start, number)
    identities.update(poses.track_ids.tolist())
    view.set_data(drawing.draw_poses(pixels, poses))
    window.canvas.draw_idle()
    window.canvas.flush_events()
    ready, frame = camera.read()
    number += 1
camera.release()
print(f"Frames: {number}. Identities: {len(identities)}.")
