"""The requests that TensorFlow Serving replays before it takes real ones."""

from pathlib import Path

import numpy as np
import tensorflow as tf

WARMUP_FILE = "tf_serving_warmup_requests"


def write_warmup(path: Path) -> None:
    """A request for each signature."""
    picture = np.full((48, 64, 3), 128, np.uint8)
    encoded = [tf.io.encode_jpeg(picture).numpy()]
    boxes = np.array([[8, 8, 32, 32]], "float32")
    requests: dict[str, dict] = {
        "serving_default": {"image_bytes": encoded},
        "detect": {"image_bytes": encoded},
        "boxes": {"image_bytes": encoded, "boxes": boxes},
        "pixels": {"images": picture[None], "boxes": boxes},
        "heatmaps": {"images": picture[None], "boxes": boxes},
    }
    with tf.io.TFRecordWriter(str(path)) as writer:
        for signature, inputs in requests.items():
            writer.write(_prediction_log(signature, inputs))


def _prediction_log(signature: str, inputs: dict) -> bytes:
    """Serving's PredictionLog. Writing its four fields here spares users a dependency on gRPC."""
    request = _field(1, _field(3, signature.encode()))  # model_spec.signature_name
    for name, value in inputs.items():
        tensor = tf.make_tensor_proto(value).SerializeToString()
        request += _field(2, _field(1, name.encode()) + _field(2, tensor))  # inputs[name]
    return _field(6, _field(1, request))  # predict_log.request


def _field(number: int, payload: bytes) -> bytes:
    """A length-delimited field of a protocol buffer."""
    header, length = [number << 3 | 2], len(payload)
    while length > 127:
        header.append(length & 127 | 128)
        length >>= 7
    return bytes([*header, length]) + payload
