# The op for TensorFlow Serving, and its native tests. docs/op.md has the steps.

COPTS = [
    "-std=c++17",
    "-O3",
    "-ffp-contract=off",
]

cc_library(
    name = "cpu_core",
    srcs = glob(["custom_ops/cpu/*.cc"]),
    hdrs = glob([
        "custom_ops/core/*.h",
        "custom_ops/cpu/*.h",
    ]),
    copts = COPTS,
    linkopts = ["-pthread"],
    linkstatic = True,
)

# Goes into SUPPORTED_TENSORFLOW_OPS. Nothing calls it, so the linker must be told to keep it.
cc_library(
    name = "partcrf_ops",
    srcs = [
        "custom_ops/tensorflow/cpu_kernels.cc",
        "custom_ops/tensorflow/definitions.cc",
        "custom_ops/tensorflow/ops.cc",
    ],
    hdrs = ["custom_ops/tensorflow/ops.h"],
    copts = COPTS,
    linkstatic = True,
    visibility = ["//visibility:public"],
    deps = [
        ":cpu_core",
        "@org_tensorflow//tensorflow/c:kernels",
        "@org_tensorflow//tensorflow/c:ops",
        "@org_tensorflow//tensorflow/c:tf_status",
    ],
    alwayslink = True,
)

cc_test(
    name = "core_test",
    size = "small",
    srcs = [
        "custom_ops/tests/core_test.cc",
        "custom_ops/tests/problem.h",
    ] + glob(["custom_ops/cuda/*.h"]),
    copts = COPTS,
    deps = [":cpu_core"],
)

cc_test(
    name = "linked_test",
    size = "small",
    srcs = ["custom_ops/tests/linked_test.cc"],
    copts = COPTS,
    deps = [
        ":partcrf_ops",
        "@org_tensorflow//tensorflow/c:c_api",
    ],
)
