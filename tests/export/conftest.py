import numpy as np
import pytest
from PIL import Image

from keras_partcrf import PoseEstimator, layers
from keras_partcrf.export import export_saved_model
from tests.estimator.test_predict import PICTURE
from tests.helpers import dot_model


def model_with_crf(filtering):
    """The dots' model, with a CRF that is strong enough to move them."""
    kernel = layers.PositionKernel(1, filtering)
    model = dot_model(layers.MeanFieldPartCRF(kernels=[kernel]))
    couplings = np.full(kernel.compatibilities()[0].shape, 3.0)
    kernel.set_compatibilities(couplings, 0 * couplings)
    return model


@pytest.fixture(scope="package")
def estimator():
    return PoseEstimator(model_with_crf("spectral"))


@pytest.fixture(scope="package")
def version(estimator, tmp_path_factory):
    return export_saved_model(estimator, tmp_path_factory.mktemp("served"))


@pytest.fixture(scope="package")
def pictures(tmp_path_factory):
    """A phone's photo, stored on its side, and a larger PNG."""
    folder, exif = tmp_path_factory.mktemp("pictures"), Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(PICTURE)).save(folder / "phone.jpg", exif=exif, quality=98)
    Image.fromarray(np.pad(PICTURE, ((0, 90), (150, 9), (0, 0)))).save(folder / "wide.png")
    return [folder / "phone.jpg", folder / "wide.png"]
