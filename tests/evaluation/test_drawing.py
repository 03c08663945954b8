import numpy as np
import pytest

from keras_partcrf import Skeleton
from keras_partcrf.drawing.figures import LEFT, RIGHT
from keras_partcrf.drawing.poses import draw_pose, sheet

EARS = Skeleton(
    ["nose", "left", "right"], [("nose", "left"), ("nose", "right")], [("right", "left")]
)
POINTS = np.array([[150, 20], [280, 150], [20, 150]], float)
BLACK = np.zeros((200, 300, 3), np.uint8)


def test_sides_have_their_colours_and_the_picture_is_kept():
    drawn = draw_pose(BLACK, POINTS, EARS)
    assert (tuple(drawn[85, 215]), tuple(drawn[85, 85])) == (LEFT, RIGHT)
    assert not BLACK.any()


@pytest.mark.parametrize("position, score", [(np.nan, 1), (1e30, 1), (150, 0.29)])
def test_absent_joints_and_their_limbs_are_skipped(position, score):
    points = POINTS.copy()
    points[1, 1] = position
    drawn = draw_pose(BLACK, points, EARS, scores=[1, score, 0.3])
    assert drawn[:, :140].any() and not drawn[:, 160:].any()


def test_a_joint_is_centred_on_its_sub_pixel_position():
    ink = draw_pose(BLACK, [[50.5, 70]], Skeleton(["dot"])).sum(axis=-1)
    centre = [np.average(axis, weights=ink) for axis in np.indices(ink.shape)]
    assert centre == pytest.approx([70, 50.5], abs=0.2)


def test_sheet_centres_pictures_of_any_size():
    pictures = [
        np.full((*size, 3), 200 + at, np.uint8) for at, size in enumerate([(4, 6), (2, 2), (4, 2)])
    ]
    page = sheet(pictures, columns=2)[..., 0]
    assert page.shape == (10, 14)
    assert np.argwhere(page == 201).min(axis=0).tolist() == [1, 10]
    assert np.argwhere(page == 202).min(axis=0).tolist() == [6, 2]
