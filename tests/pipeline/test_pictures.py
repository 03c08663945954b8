import struct
import zlib

import numpy as np
import pytest
from PIL import Image, ImageOps

from keras_partcrf import InputError
from keras_partcrf.pipeline.decoding import read_picture
from tests.helpers import dots
from tests.readers.label_files import write_picture

PLAIN = dots([[10, 8], [30, 20], [15, 25]], 40, 32, sigma=8)
GREY = PLAIN[..., :1].repeat(3, axis=-1)
PALETTE = Image.fromarray(PLAIN).quantize()


@pytest.mark.parametrize("ending", ["jpg", "png", "webp"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_turns_a_picture_as_pillow_does(tmp_path, ending, orientation):
    path = write_picture(tmp_path / f"a.{ending}", orientation=orientation, subsampling=0)
    expected = np.asarray(ImageOps.exif_transpose(Image.open(path)), float)
    assert np.abs(read_picture(path) - expected).mean() < 3


@pytest.mark.parametrize(
    "name, picture, expected",
    [
        ("grey.jpg", Image.fromarray(GREY[..., 0]), GREY),
        ("grey-alpha.png", Image.fromarray(GREY[..., 0]).convert("LA"), GREY),
        ("16-bit.png", Image.fromarray(GREY[..., 0].astype(np.uint16) * 257), GREY),
        ("rgba.png", Image.fromarray(PLAIN).convert("RGBA"), PLAIN),
        ("rgba.webp", Image.fromarray(np.dstack([PLAIN, 255 - PLAIN[..., 0] // 9])), PLAIN),
        ("palette.png", PALETTE, np.asarray(PALETTE.convert("RGB"))),
        ("palette.gif", PALETTE, np.asarray(PALETTE.convert("RGB"))),
        ("cmyk.jpg", Image.fromarray(PLAIN).convert("CMYK"), PLAIN),
        ("plain.bmp", Image.fromarray(PLAIN), PLAIN),
        ("grey.bmp", Image.fromarray(GREY[..., 0]), GREY),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_every_kind_of_file_gives_the_plain_picture(tmp_path, name, picture, expected):
    picture.save(tmp_path / name, quality=95)
    assert np.abs(read_picture(tmp_path / name) - expected.astype(float)).mean() < 4


@pytest.mark.parametrize("ending", ["jpg", "png", "bmp", "webp"])
@pytest.mark.parametrize("kept", [0, 0.01, 0.6])
def test_an_empty_or_cut_file_is_named(tmp_path, ending, kept):
    path = write_picture(tmp_path / f"a.{ending}", (120, 90))
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(InputError, match=f"a.{ending} is not a whole"):
        read_picture(path)


def huge_png(path):
    """A small file that says that it is 20,000 x 20,000."""
    content = bytearray(write_picture(path).read_bytes())
    content[16:24] = struct.pack(">II", 20_000, 20_000)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    path.write_bytes(content)
    return path


def test_a_picture_past_the_limit_is_refused_by_its_header(tmp_path):
    jpeg = write_picture(tmp_path / "a.jpg")
    size = b"\x08" + struct.pack(">HH", 20, 40)
    jpeg.write_bytes(jpeg.read_bytes().replace(size, b"\x08" + 2 * struct.pack(">H", 20_000), 1))
    for path in jpeg, huge_png(tmp_path / "a.png"):
        with pytest.raises(InputError, match="100 megapixels"):
            read_picture(path)
