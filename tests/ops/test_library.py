import subprocess
import sys

import numpy as np
import pytest
import tensorflow as tf

from keras_partcrf import ops
from keras_partcrf.ops.library import open_library
from tests.ops.reference import random_problem

RUN_SAVED_MODEL = """
import sys
import numpy as np, tensorflow as tf
from keras_partcrf import ops
ops.load_library()
folder = sys.argv[1]
values, features = np.load(folder + "/inputs.npy")
np.save(folder + "/output.npy", tf.saved_model.load(folder).smooth(values, features))
"""


def test_a_missing_library_names_the_cure(tmp_path):
    with pytest.raises(ImportError, match=r"not compiled.*absent\.so is missing.*pip install"):
        open_library(tmp_path / "absent.so")


def test_a_damaged_library_names_the_cause_and_the_cure(tmp_path):
    (tmp_path / "damaged.so").write_bytes(b"not a library" * 100)
    with pytest.raises(ImportError, match=r"does not load.*damaged\.so.*pip install"):
        open_library(tmp_path / "damaged.so")


def test_a_saved_model_runs_in_a_new_process(tmp_path):
    module = tf.Module()
    module.smooth = tf.function(
        lambda values, features: ops.permutohedral_filter(values, features, normalize=True),
        input_signature=[tf.TensorSpec([None, None, None])] * 2,
    )
    tf.saved_model.save(module, str(tmp_path))
    inputs = random_problem(channels=2)[:2]
    np.save(tmp_path / "inputs.npy", inputs)
    subprocess.run([sys.executable, "-c", RUN_SAVED_MODEL, str(tmp_path)], check=True)
    expected = ops.permutohedral_filter(*inputs, normalize=True)
    np.testing.assert_allclose(np.load(tmp_path / "output.npy"), expected, rtol=1e-5)
