"""Writes a versioned SavedModel for TensorFlow Serving."""

import json
import os
from pathlib import Path

import tensorflow as tf

from keras_partcrf.estimator import PoseEstimator
from keras_partcrf.estimator.inputs import check_limits
from keras_partcrf.export.signatures import signatures
from keras_partcrf.export.warmup import WARMUP_FILE, write_warmup
from keras_partcrf.io.files import written_whole
from keras_partcrf.poses import THRESHOLD

_USUAL_INSTANCES = 20


def export_saved_model(
    estimator: PoseEstimator,
    out: str | os.PathLike[str],
    threshold: float = THRESHOLD,
    max_instances: int | None = None,
) -> Path:
    """Adds the next numbered version to the folder `out`, and returns it.

    The version computes what the estimator does, with its mirroring and scales. A server that
    watches `out` sees it whole or not at all.

    Args:
        estimator: The model, with its mirroring and scales.
        out: The folder that TensorFlow Serving is given.
        threshold: The least instance score at which a subject counts.
        max_instances: The length that `detect` pads its outputs to, by default 20.

    Example:
        >>> export_saved_model(PoseEstimator.load("base"), "served")  # doctest: +SKIP
    """
    check_limits(max_instances, threshold)
    module = tf.Module()
    module.weights = [weight.value for weight in estimator.model.weights]
    traced = signatures(estimator, threshold, max_instances or _USUAL_INSTANCES)
    Path(out).mkdir(parents=True, exist_ok=True)
    versions = [int(path.name) for path in Path(out).iterdir() if path.name.isdecimal()]
    version = Path(out, str(max(versions, default=0) + 1))
    with written_whole(version) as draft:
        try:
            options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
            tf.saved_model.save(module, str(draft), traced, options)
            extras = draft / "assets.extra"
            extras.mkdir()
            write_warmup(extras / WARMUP_FILE)
        except tf.errors.OpError as error:
            raise OSError(f"Could not write {version}: {error.message}") from None
        (extras / "skeleton.json").write_text(json.dumps(estimator.skeleton.get_config()))
    return version
