import ctypes
import subprocess
import sys
import warnings

import numpy as np
import pytest
import tensorflow as tf

from keras_partcrf import ops
from keras_partcrf.ops.library import open_library, register_gpu_kernels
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

# What gpu_kernels.cc exports, for a machine whose second GPU is too old.
GPU_LIBRARY = """
extern "C" {
int registered = 0;
const char* PartcrfTensorFlowVersion() { return "%s"; }
const char* PartcrfWhyUnusable(int device) { return device ? "no kernel image" : nullptr; }
void PartcrfRegisterGpuKernels() { ++registered; }
}
"""


@pytest.mark.parametrize(
    "version, devices, reason",
    [
        (tf.__version__, [0], None),
        (tf.__version__, [0, 1], "cannot run on GPU 1 (no kernel image)"),
        ("2.3.4", [0], f"built for TensorFlow 2.3.4, and this is {tf.__version__}"),
    ],
)
def test_gpu_kernels_are_registered_only_where_they_can_run(tmp_path, version, devices, reason):
    path = tmp_path / "gpu.so"
    command = ["c++", "-shared", "-fPIC", "-x", "c++", "-", "-o", path]
    subprocess.run(command, input=GPU_LIBRARY % version, text=True, check=True)
    with warnings.catch_warnings(record=True, action="always") as caught:
        register_gpu_kernels(path, devices)
    assert ctypes.c_int.in_dll(ctypes.CDLL(str(path)), "registered").value == (reason is None)
    assert [reason in str(x.message) for x in caught] == ([True] if reason else [])


def test_a_missing_or_damaged_gpu_library_is_a_warning(tmp_path):
    with pytest.warns(UserWarning, match="run on the CPU.*not compiled.*nvcc"):
        register_gpu_kernels(tmp_path / "gpu.so", [0])
    (tmp_path / "gpu.so").write_bytes(b"not a library" * 100)
    with pytest.warns(UserWarning, match=r"run on the CPU.*gpu\.so"):
        register_gpu_kernels(tmp_path / "gpu.so", [0])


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
