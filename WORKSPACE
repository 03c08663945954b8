workspace(name = "keras_partcrf")

load("//:custom_ops/installed_tensorflow.bzl", "installed_tensorflow")

# For building here alone. Inside TensorFlow Serving, its own org_tensorflow is used.
installed_tensorflow(name = "org_tensorflow")
