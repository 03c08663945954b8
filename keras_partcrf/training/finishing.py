"""What a run does once its budget is spent."""

from collections.abc import Callable
from pathlib import Path

import keras
import tensorflow as tf
from tensorflow.lite.python.convert_phase import ConverterError

from keras_partcrf import models
from keras_partcrf.export.litert import convert_beside
from keras_partcrf.models.building import assemble
from keras_partcrf.spec import CRF, KEYPOINTS, PoseSpec

_FINISHING_PER_STARTING = 2.3
_MOST_SECONDS_PER_WEIGHT = 5e-6
_SECONDS_PER_WEIGHT_AND_CROP = 1e-9
_OVERHEAD_SECONDS = 10.0


def seconds_to_finish(model: keras.Model, validation_rows: int, starting_seconds: float) -> float:
    """About how long the last validations and the LiteRT file take.

    That is mostly tracing, as is the time up to the first step, which so gives the machine's pace.
    The model's size bounds it, as a start may also wait for a download or for XLA.
    """
    weights, passes = model.count_params(), 3 if PoseSpec.of(model).stages[-1] == CRF else 1
    most = _OVERHEAD_SECONDS + _MOST_SECONDS_PER_WEIGHT * weights
    validating = _SECONDS_PER_WEIGHT_AND_CROP * weights * passes * validation_rows
    return min(_FINISHING_PER_STARTING * starting_seconds, most) + validating


def without_harmful_crf(
    model: keras.Model,
    validation_for: Callable[[keras.Model], tf.data.Dataset],
    say: Callable[[str], None],
) -> keras.Model:
    """The model, or its detector alone if that is more accurate on the validation set."""
    spec = PoseSpec.of(model)
    if spec.stages[-1] != CRF or len(spec.stages) < 2:
        return model
    detector = models.without_crf(model)
    scores = []
    for candidate in detector, model:
        logs = candidate.evaluate(validation_for(candidate), verbose=0, return_dict=True)
        name = next(name for name in logs if name.startswith(KEYPOINTS))
        scores.append(logs[name])
    gain = scores[1] - scores[0]
    metric, verdict = name.removeprefix(f"{KEYPOINTS}_"), "left out" if gain < 0 else "kept"
    say(f"The CRF changes validation {metric} by {gain:+.2f}, and is {verdict}")
    if gain >= 0:
        return model
    ending = detector.get_layer(KEYPOINTS)
    optimizer = type(model.optimizer).from_config(model.optimizer.get_config())
    return assemble(detector.input, detector.output, ending, model.loss, optimizer)


def write_litert(model: keras.Model, path: Path, say: Callable[[str], None]) -> None:
    """A model that LiteRT cannot take still runs on Keras, so that is no failure of the run."""
    if models.needs_op(model):
        return
    try:
        convert_beside(path)
    except ConverterError:
        say("LiteRT lacks an op of this model, so it will run on Keras")
