"""Offers the TensorFlow that `python3` imports under the target names of its source tree."""

_FIND = "import importlib.util as u; print(u.find_spec('tensorflow').submodule_search_locations[0])"

_ROOT_BUILD = """
cc_library(
    name = "wheel",
    hdrs = glob([
        "include/tensorflow/c/**/*.h",
        "include/tensorflow/core/common_runtime/next_pluggable_device/c/*.h",
        "include/tensorflow/core/platform/ctstring.h",
        "include/tsl/platform/*.h",
        "include/xla/tsl/c/*.h",
    ]),
    includes = ["include"],
    linkopts = [
        "-L{folder}",
        "-Wl,-rpath,{folder}",
        "-l:libtensorflow_cc.so.2",
        "-l:libtensorflow_framework.so.2",
    ],
    visibility = ["//visibility:public"],
)
"""

_C_BUILD = """
[
    alias(name = name, actual = "//:wheel", visibility = ["//visibility:public"])
    for name in ["c_api", "kernels", "ops", "tf_status"]
]
"""

def _installed_tensorflow(context):
    found = context.execute(["python3", "-c", _FIND])
    if found.return_code:
        fail("The python3 on the PATH has no TensorFlow: " + found.stderr)
    folder = found.stdout.strip()
    context.symlink(folder + "/include", "include")
    context.file("BUILD", _ROOT_BUILD.format(folder = folder))
    context.file("tensorflow/c/BUILD", _C_BUILD)

installed_tensorflow = repository_rule(_installed_tensorflow, environ = ["PATH"], local = True)
