from dataclasses import replace

import numpy as np
import pytest

from keras_partcrf import InputError, Skeleton, drawing
from keras_partcrf.drawing.figures import CENTRE, LEFT, RIGHT
from keras_partcrf.poses import Poses

PERSON = Skeleton.mpii().union(Skeleton.coco())
_LEFT_SIDE = {"eye": (8, 20), "ear": (18, 24), "shoulder": (40, 70), "elbow": (60, 120)}
_LEFT_SIDE |= {"wrist": (70, 170), "hip": (24, 180), "knee": (28, 250), "ankle": (30, 320)}
PLACES = {
    "head_top": (0, 0),
    "nose": (0, 30),
    "neck": (0, 56),
    "thorax": (0, 70),
    "pelvis": (0, 180),
}
for _name, (_x, _y) in _LEFT_SIDE.items():
    PLACES |= {f"left_{_name}": (_x, _y), f"right_{_name}": (-_x, _y)}
BLACK = np.zeros((400, 400, 3), np.uint8)


def people(*tops, scale=1.0, **fields):
    points = np.array([PLACES[name] for name in PERSON.joints]) * scale + np.reshape(
        tops, (-1, 1, 2)
    )
    ones = np.ones(len(tops))
    boxes = np.c_[points.min(axis=1), np.ptp(points, axis=1)]
    poses = Poses(points, np.ones(points.shape[:2]), PERSON, 0 * ones, ones > 0, boxes, ones)
    return replace(poses, **fields)


def colour(image, x, y):
    return tuple(image[y, x].tolist())


def test_everyone_is_drawn_by_side_with_shoulders_and_hips_linked():
    drawn = drawing.draw_poses(BLACK, people((100, 50), (300, 50)))
    for x in 100, 300:
        assert (colour(drawn, x + 50, 145), colour(drawn, x - 50, 145)) == (LEFT, RIGHT)
        assert colour(drawn, x + 20, 120) == colour(drawn, x + 12, 230) == CENTRE
    assert not BLACK.any()


def test_a_colour_follows_the_identity_and_not_the_row():
    first, second = (
        drawing.draw_poses(BLACK, people((100, 50), (300, 50), track_ids=np.array(ids)))
        for ids in ([0, 7], [7, 0])
    )
    assert colour(first, 150, 145) == colour(first, 50, 145) == colour(second, 350, 145)
    assert colour(first, 150, 145) != colour(first, 350, 145) == colour(second, 150, 145)
    assert first[:35].any(), "the identity's number is above the head"


def test_a_large_head_shows_its_face_and_a_small_one_a_line():
    large = drawing.draw_poses(BLACK, people((100, 50)))
    assert large[74, 118].any() and not large[92:98, 100].any()
    small = drawing.draw_poses(BLACK, people((100, 50), scale=0.33))
    assert small[50:68, 100].any(axis=-1).all() and not small[58, 106].any()


@pytest.mark.parametrize(
    "poses, threshold",
    [(people(), 0.3), (people((100, 50), found=np.array([False])), 0.3), (people((100, 50)), 1.1)],
)
def test_nobody_and_guesses_leave_the_image_as_it_is(poses, threshold):
    assert not drawing.draw_poses(BLACK[..., 0], poses, threshold).any()


def test_the_poses_of_several_images_are_refused():
    with pytest.raises(InputError, match="of 2 images"):
        drawing.draw_poses(BLACK, people((100, 50), (300, 50), image_index=np.arange(2)))
