import numpy as np
import pytest

from keras_partcrf import InputError
from keras_partcrf.estimator import Tracker
from tests.estimator.discs import disc_estimator, frame


def identities(paths, **options):
    """For each disc, the identity of the pose that is on it in each frame, or -1."""
    found = []
    frames = disc_estimator().track(map(frame, paths), fps=25, **options)
    for centres, poses in zip(paths, frames, strict=True):
        middles = poses.keypoints.mean(axis=1)
        gaps = [np.linalg.norm(middles - (np.inf if x is None else x), axis=-1) for x in centres]
        found.append([poses.track_ids[x.argmin()] if (x < 5).any() else -1 for x in gaps])
    return np.array(found).T


@pytest.mark.parametrize("max_instances", [None, 2])
@pytest.mark.parametrize("turn_back", [False, True])
def test_identities_survive_a_meeting_that_hides_one(turn_back, max_instances):
    offsets = np.arange(-120, 121, 4)
    offsets = -np.abs(offsets) if turn_back else offsets
    paths = [[(200 + x, 100), (200 - x, 104)] for x in offsets]
    behind, in_front = identities(paths, max_instances=max_instances)
    apart = np.abs(offsets) > 40
    assert len(set(behind[apart])) == len(set(in_front[apart])) == 1
    assert {behind[0], in_front[0]} == {0, 1}


@pytest.mark.parametrize("hidden, max_instances, after", [(20, None, 0), (90, None, 1), (90, 1, 0)])
def test_a_short_hiding_keeps_the_identity(hidden, max_instances, after):
    paths = [[None if 20 <= n < 20 + hidden else (40 + 2 * n, 100)] for n in range(hidden + 40)]
    (own,) = identities(paths, max_instances=max_instances)
    assert set(own[:20]) == {0} and set(own[20:-20]) == {-1} and set(own[-14:]) == {after}


def test_a_newcomer_is_found_at_once_though_the_finder_seldom_runs():
    estimator = disc_estimator()
    paths = [[(50 + n, 60), (330, 150) if n >= 60 else None] for n in range(100)]
    counts = [len(poses) for poses in estimator.track(map(frame, paths), fps=25)]
    assert counts == [1] * 60 + [2] * 40
    assert estimator.runtime.searches <= 5


def test_no_more_identities_than_there_are_said_to_be():
    places = np.random.default_rng(0).uniform(30, [370, 170], (40, 3, 2))
    frames = list(disc_estimator().track(map(frame, places), fps=5, max_instances=2))
    assert {x for poses in frames for x in poses.track_ids} == {0, 1}
    assert all(len(set(poses.track_ids)) == len(poses) <= 2 for poses in frames)


def test_every_frame_gives_an_item_with_its_number_and_time():
    frames = list(disc_estimator().track([frame([]), frame([]), frame([(90, 90)])], fps=2))
    assert [(len(x), x.frame, x.time) for x in frames] == [(0, 0, 0), (0, 1, 0.5), (1, 2, 1)]
    with pytest.raises(InputError, match="need `fps`"):
        disc_estimator().track([frame([])])


def test_given_boxes_keep_their_order_and_their_subjects_identities():
    estimator = disc_estimator()
    tracker, pixels = Tracker(estimator), frame([(60, 70), (200, 120)])
    boxes = [[40, 50, 40, 40], [180, 100, 40, 40]]
    assert tracker(pixels, 0.0, 0, boxes).track_ids.tolist() == [0, 1]
    assert tracker(pixels, 0.1, 1, boxes[::-1]).track_ids.tolist() == [1, 0]
    assert len(tracker(pixels, 0.2, 2, [])) == estimator.runtime.searches == 0


def test_identities_last_through_a_time_lapse():
    frames = disc_estimator().track([frame([(60, 70), (200, 120)])] * 3, fps=0.1)
    assert [sorted(poses.track_ids) for poses in frames] == [[0, 1]] * 3
