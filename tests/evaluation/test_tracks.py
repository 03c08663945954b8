import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from keras_partcrf import InputError
from keras_partcrf.evaluation import identity_f1, track_rows
from tests.evaluation.fakes import fake_poses


def clip(random, identities):
    """Boxes on whole pixels in a small frame, so that many overlap."""
    slots = itertools.product(range(8), identities)
    rows = [[*slot, *random.integers(0, 4, 2), *random.integers(4, 8, 2)] for slot in slots]
    return [row for row in rows if random.random() < 0.7]


def overlap_by_pixels(first, second):
    a, b = (
        set(itertools.product(range(x, x + width), range(y, y + height)))
        for _, _, x, y, width, height in (first, second)
    )
    return len(a & b) / len(a | b)


@given(st.integers(0, 10**6), st.sampled_from([0.3, 0.5]))
def test_identity_f1_is_the_best_over_all_pairings_of_identities(seed, overlap):
    random = np.random.default_rng(seed)
    truth, predicted = clip(random, [1, 2, 3]), clip(random, [0, 7, 8, 30])
    agreeing = [
        (a[1], b[1])
        for a, b in itertools.product(truth, predicted)
        if a[0] == b[0] and overlap_by_pixels(a, b) >= overlap
    ]
    best = max(
        sum(map(agreeing.count, zip([1, 2, 3], chosen, strict=True)))
        for chosen in itertools.permutations([0, 7, 8, 30], 3)
    )
    expected = 100 * 2 * best / (len(truth) + len(predicted))
    assert identity_f1(truth, random.permutation(predicted), overlap) == pytest.approx(expected)


def test_a_swap_of_identities_costs_the_shorter_stretch():
    truth = [[frame, at, 50 * at, 0, 10, 10, -1] for frame in range(11) for at in (0, 1)]
    boxes = [[0, 0, 10, 10], [50, 0, 10, 10]]
    frames = [
        fake_poses(np.zeros((2, 1, 2)), "a", boxes=np.array(boxes), track_ids=ids, frame=frame)
        for frame, ids in enumerate(np.array([[0, 1]] * 7 + [[1, 0]] * 4))
    ]
    frames[-1] = frames[-1][:0]
    assert identity_f1(truth, track_rows(frames)) == pytest.approx(100 * 2 * 14 / (22 + 20))
    assert identity_f1(truth, track_rows([])) == 0


@pytest.mark.parametrize(
    "rows, message",
    [
        ([[0, 1, 2, 3]], r"rows of frame, identity.*\(1, 4\)"),
        ([[4, 1, 0, 0, 5, 5]] * 2, "identity 1 twice in frame 4"),
        ([[4, 1, np.nan, 0, 5, 5]], "row 0: not finite"),
    ],
)
def test_faults_in_tracks(rows, message):
    with pytest.raises(InputError, match=f"`predicted`.*{message}"):
        identity_f1([], rows)
