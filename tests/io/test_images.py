import numpy as np
import pytest
from PIL import Image

from keras_partcrf import InputError
from keras_partcrf.io.cache import cache_folder
from keras_partcrf.io.decodable import decodable_paths
from keras_partcrf.io.images import as_pixels, image_size, read_image, verified_size
from tests.io.image_files import KINDS, PLAIN, claiming_size, difference, encoded, write_kind


@pytest.mark.parametrize("name", KINDS)
def test_every_kind_of_file_gives_the_upright_image_and_its_size(tmp_path, name):
    path = write_kind(tmp_path, name)
    pixels = read_image(path)
    assert pixels.dtype == np.uint8 and pixels.flags.writeable
    lossy = name.lower().endswith(("jpg", "jpeg", "webp", "avif"))
    assert difference(pixels, KINDS[name][1]) <= (4 if lossy else 0)
    assert image_size(path) == verified_size(path) == (40, 32)


@pytest.mark.parametrize(
    "name", ["6.JPEG", "7.TIFF", "late-exif.png", "grey-12.png", "palette.png"]
)
def test_a_pillow_image_gives_what_its_file_does(tmp_path, name):
    path = write_kind(tmp_path, name)
    with Image.open(path) as image:
        np.testing.assert_array_equal(as_pixels(image, "image"), read_image(path))


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "BMP", "WEBP", "TIFF", "AVIF"])
@pytest.mark.parametrize("kept", [0, 0.01, 0.6, 0.9])
@pytest.mark.parametrize("read", [read_image, verified_size])
@pytest.mark.filterwarnings("ignore:Corrupt EXIF")
def test_an_empty_or_cut_file_is_named(tmp_path, kind, kept, read):
    content = encoded(np.random.default_rng(0).integers(0, 256, (48, 64, 3), np.uint8), kind)
    (tmp_path / "cut").write_bytes(content[: int(kept * len(content))])
    with pytest.raises(InputError, match=r"cut (is empty|is not a picture|cannot be read)"):
        read(tmp_path / "cut")


@pytest.mark.parametrize("kind", ["JPEG", "PNG"])
def test_an_image_past_the_limit_is_refused_by_its_header(tmp_path, kind):
    (tmp_path / "huge").write_bytes(claiming_size(kind, 20_000))
    with pytest.raises(InputError, match="huge has more than 100 megapixels"):
        read_image(tmp_path / "huge")


def test_postscript_is_not_taken_for_an_image(tmp_path):
    (tmp_path / "a.jpg").write_bytes(encoded(PLAIN, "EPS"))
    with pytest.raises(InputError, match="is not a picture"):
        image_size(tmp_path / "a.jpg")


def test_a_file_is_converted_once_and_again_when_it_changes(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    path = write_kind(tmp_path, "lzw.tif")
    first, second = decodable_paths([path, path])
    (copy,) = cache_folder().rglob("*.png")
    made = copy.stat().st_ino
    assert [first, second] == decodable_paths([path]) * 2 == [str(copy)] * 2
    assert copy.stat().st_ino == made and copy.is_relative_to(tmp_path / "cache")
    assert cache_folder().stat().st_mode & 0o777 == 0o700
    path.write_bytes(encoded(255 - PLAIN, "TIFF"))
    np.testing.assert_array_equal(read_image(decodable_paths([path])[0]), 255 - PLAIN)
    with pytest.raises(InputError, match=r"absent\.jpg is missing"):
        decodable_paths([tmp_path / "absent.jpg"])
