import numpy as np
import pytest

from examples.litert_pose import LiteRTPose
from keras_partcrf import InputError
from keras_partcrf.export import export_litert
from tests.estimator.test_predict import BOX, POINTS
from tests.export.conftest import model_with_crf
from tests.helpers import dots


def test_litert_gives_the_estimators_pose(estimator, tmp_path):
    floats, integers, _ = export_litert(estimator.model, tmp_path)
    for zoom in 1, 3:
        picture = dots(POINTS * zoom, 120 * zoom, 90 * zoom, 4 * zoom)
        box = np.float32(BOX) * zoom
        expected = estimator.predict(picture, box).keypoints[0]
        for path in floats, integers:
            pose = LiteRTPose(str(path))(picture, box)
            np.testing.assert_allclose(pose[:, :2], expected, atol=0.5)
    with pytest.raises(InputError, match="exists"):
        export_litert(estimator.model, tmp_path)


def test_a_model_on_the_lattice_is_refused(tmp_path):
    with pytest.raises(InputError, match="no permutohedral op"):
        export_litert(model_with_crf("lattice"), tmp_path)
