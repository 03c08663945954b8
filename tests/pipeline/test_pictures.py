"""TensorFlow's decoder, which trains and serves, against Pillow's, which predicts."""

from pathlib import Path

import pytest
import tensorflow as tf

from keras_partcrf.io.decodable import decodable_paths
from keras_partcrf.io.images import read_image
from keras_partcrf.pipeline.decoding import decode_shrunk, decode_within_limit
from tests.io.image_files import KINDS, ORDINARY, claiming_size, difference, write_kind

served = tf.function(
    decode_within_limit, input_signature=[tf.TensorSpec([], tf.string)], autograph=False
)
SERVED = {*ORDINARY, "palette.gif", "animated.webp", "grey-16.png", "colour-16.png"}


@pytest.mark.parametrize("name", KINDS)
def test_training_sees_the_pixels_that_predicting_does(tmp_path, monkeypatch, name):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    path = write_kind(tmp_path, name)
    (decodable,) = decodable_paths([path])
    assert (decodable == str(path)) == (name in ORDINARY)
    pixels, _ = decode_shrunk(Path(decodable).read_bytes(), tf.constant(1.0))
    assert difference(pixels, read_image(path)) < 1.5


@pytest.mark.parametrize("name", KINDS)
def test_serving_gives_the_same_pixels_or_refuses(tmp_path, name):
    if name in SERVED:
        assert difference(served(KINDS[name][0]), read_image(write_kind(tmp_path, name))) < 1.5
    else:
        with pytest.raises(tf.errors.InvalidArgumentError):
            served(KINDS[name][0])


@pytest.mark.parametrize(
    "content, cause",
    [
        (b"", "not a whole"),
        (KINDS["palette.bmp"][0], "BMP with a palette"),
        (KINDS["grey-12.png"][0], "16-bit PNG"),
        (claiming_size("PNG", 20_000), "100 megapixels"),
        (claiming_size("JPEG", 20_000), "100 megapixels"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_refusal_names_its_cause(content, cause):
    with pytest.raises(tf.errors.InvalidArgumentError, match=cause):
        served(content)
