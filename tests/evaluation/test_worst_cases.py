import numpy as np
import pytest
from PIL import Image

from keras_partcrf import Skeleton
from keras_partcrf.data.pose_set import PoseSet
from keras_partcrf.drawing.reports import plot_worst_cases
from keras_partcrf.evaluation import Detections, evaluate_detections


@pytest.mark.parametrize("whole_frame", [False, True])
def test_each_kind_of_case_is_zoomed_to_its_subject(tmp_path, whole_frame):
    """Green squares of 40 pixels on black: one found well, one badly, one missed, one false."""
    corners = np.array([[100, 100], [400, 500], [700, 200], [900, 700]])
    pixels, path = np.zeros((800, 1000, 3), np.uint8), str(tmp_path / "i.png")
    for x, y in corners:
        pixels[y : y + 40, x : x + 40, 1] = 255
    Image.fromarray(pixels).save(path)
    points = corners[:, None] + np.array([[0.0, 0], [40, 40]])
    boxes = np.column_stack([corners, np.full((4, 2), 40.0)])
    boxes[:2] = [0, 0, 1000, 800] if whole_frame else boxes[:2]
    paths = np.array([path] * 3)
    poses = PoseSet(Skeleton("ab"), paths, points[:3], boxes[:3])
    found = points[[0, 1, 3]] + np.array([[1, 0], [0, 7], [0, 0]])[:, None]
    report = evaluate_detections(poses, Detections(paths, found, np.full(3, 0.8), ("a", "b")))

    tiles = plot_worst_cases(report, poses).axes
    assert [axes.get_title().splitlines()[1] for axes in tiles] == [
        "mean 7.0 px, worst 7.0 px",
        "mean 1.0 px, worst 1.0 px",
        "size 40 px",
        "score 0.80",
    ]
    for axes in tiles:
        green = (axes.images[0].get_array() == (0, 255, 0)).all(axis=-1)
        assert 0.13 < green.mean() < 0.7
