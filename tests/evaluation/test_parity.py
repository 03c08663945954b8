"""Training's metric and the report's are one."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from keras_partcrf import Skeleton, geometry
from keras_partcrf.data.pose_set import PoseSet
from keras_partcrf.evaluation import evaluate
from keras_partcrf.layers import PCK

CROP = 96


@pytest.mark.parametrize(
    "skeleton, name",
    [
        (Skeleton.lsp(), "pck"),
        (Skeleton("abcd"), "box_pck"),
        (Skeleton(["left_shoulder", "right_hip", "tail"]), "box_pck"),
        (Skeleton(["dot"]), "box_pck"),
    ],
)
@given(st.integers(0, 10**6))
def test_training_on_crops_scores_as_evaluate_does_on_images(skeleton, name, seed):
    random, shape = np.random.default_rng(seed), (16, len(skeleton.joints), 2)
    corners, sides = random.uniform(0, 500, (16, 1, 2)), random.uniform(20, 300, (16, 1, 1))
    labels = corners + sides * random.uniform(0.2, 0.8, shape)
    predicted = labels + sides * random.normal(0, 0.03, shape)
    labels[1:][random.random((15, shape[1])) < 0.3] = np.nan
    boxes = np.column_stack([corners[:, 0], sides[:, 0], 0.9 * sides[:, 0]])
    report = evaluate(PoseSet(skeleton, np.arange(16), labels, boxes), predicted)

    metric = PCK.from_config(PCK.for_skeleton(skeleton, CROP).get_config())
    zoom = CROP / (geometry.CROP_MARGIN * sides)
    for batch in slice(5), slice(5, None):
        metric.update_state(*(((x - corners) * zoom)[batch] for x in (labels, predicted)))
    assert (metric.name, report.metric) == (name, name)
    assert float(metric.result()) == pytest.approx(report.mean)
