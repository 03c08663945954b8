import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from keras_partcrf import layers

BOXES = np.float32([[[0.1, 0.2, 0.3, 0.8], [0.6, 0.1, 0.64, 0.2], [0.7, 0.6, 0.95, 0.9]]])
SUBJECTS, UNSURE = np.array([[True, True, False]]), np.array([[False, False, True]])


def targets(exhaustive=True, boxes=BOXES):
    return np.array(layers.finder_targets(boxes, SUBJECTS, UNSURE, np.array([exhaustive]), 32))


@given(st.floats(-0.05, 0.05), st.floats(-0.05, 0.05))
def test_targets_decode_to_their_boxes(x, y):
    boxes = BOXES + np.float32([x, y, x, y])
    found = np.array(layers.Finder.boxes(targets(boxes=boxes)[..., :5]))[0]
    sure = found[found[:, 0] > 0.5, 1:]
    gaps = np.abs(sure[:, None] - boxes[0, :2]).max(axis=-1)
    assert gaps.min(axis=0).max() < 0.005 and gaps.min(axis=1).max() < 0.005


@pytest.mark.parametrize(
    "cell, exhaustive, costs",
    [
        ((2, 14), True, True),
        ((2, 14), False, False),
        ((24, 26), True, False),
        ((8, 4), False, True),
    ],
    ids=["background", "maybe somebody unlabelled", "a crowd", "off a subject's centre"],
)
def test_a_false_find_costs_only_where_the_labels_rule_it_out(cell, exhaustive, costs):
    truth, loss = targets(exhaustive), layers.FinderLoss()
    wrong = truth[..., :5].copy()
    wrong[0, *cell, 0] = 0.9
    assert (loss(truth, wrong) > loss(truth, truth[..., :5])) == costs


def test_a_box_costs_by_its_generalised_overlap():
    truth, loss = targets(), layers.FinderLoss()

    def cost(shift):
        moved = truth[..., :5].copy()
        moved[0, :, :14, 1::2] += shift
        return float(loss(truth, moved) - loss(truth, truth[..., :5]))

    # The first box is 0.2 wide. Moved by 0.1 its GIoU is 1/3, and by 0.4 it is -1/3.
    assert cost(0.4) / cost(0.1) == pytest.approx(2, rel=1e-3)
