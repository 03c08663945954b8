import struct
import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from keras_partcrf import InputError
from keras_partcrf.data.checks import require_pictures, survey
from keras_partcrf.data.loading import load
from tests.readers.label_files import (
    DEEPLABCUT,
    coco_content,
    write_coco,
    write_json,
    write_mat,
    write_picture,
    write_text,
    write_yolo,
)


@pytest.mark.parametrize(
    "old, new, message",
    [
        ("11,12.5", "11", "line 5: 6 cells, where the header has 7"),
        ("1.5", "1,5", "line 4: 8 cells"),
        ("12.5", "twelve", "line 5: 'twelve' is not a number"),
        ("12.5", '"1,234"', r"line 5: .* points \(line 4\) and commas \(line 5\)"),
        ("12.5", "", "line 5: rightear has only one of x and y"),
        ("img1", "img0", "line 5: .* already labelled on line 4"),
        ("rightear", "leftear", "column 6 repeats the x of leftear"),
        ("coords", "axes", "`coords` row"),
    ],
)
def test_damaged_csv(tmp_path, old, new, message):
    write_text(tmp_path / "CollectedData.csv", DEEPLABCUT.replace(old, new))
    with pytest.raises(InputError, match=f"CollectedData.csv.*{message}"):
        load(tmp_path)


@pytest.mark.parametrize(
    "fields, message",
    [
        ({"keypoints": [1, 2, 2]}, "has 3 numbers, and should have 2 x 3"),
        ({"keypoints": [1, 2, 2, "x", 1, 2]}, "must be numbers"),
        ({"keypoints": [1, 2, 2, 1e99, 1, 2]}, "far too large"),
        ({"image_id": 99}, "no image has id 99"),
        ({"category_id": 7}, "no category has id 7"),
        ({"bbox": [1, 2]}, "`bbox` has 2 numbers"),
    ],
)
def test_damaged_coco(tmp_path, fields, message):
    people = [("a.jpg", [1] * 6, {}), ("a.jpg", [1] * 6, fields)]
    write_json(tmp_path / "x.json", coco_content("ab", people))
    with pytest.raises(InputError, match=f"x.json, annotation 2.*{message}"):
        load(tmp_path)


@pytest.mark.parametrize(
    "line, message",
    [
        ("0 .5 .5 1 1 .5 .5", "7 values .* calls for 9"),
        ("0 20 10 8 8 20 10 22 12", "not fractions"),
        ("0 .5 .5 0 0 .5 .5 .5 .5", "a box with a size above 0"),
    ],
)
def test_damaged_yolo(tmp_path, line, message):
    write_yolo(tmp_path, {"train/a": f"\n{line}"}, kpt_shape=[2, 2])
    with pytest.raises(InputError, match=f"a.txt, line 2.*{message}"):
        load(tmp_path)


def test_yolo_labels_without_a_usable_picture(tmp_path):
    write_yolo(tmp_path, {"train/a": "0 .5 .5 1 1 .5 .5"}, kpt_shape=[1, 2])
    picture = write_text(tmp_path / "images/train/a.jpg", "")
    with pytest.raises(InputError, match=r"a\.jpg is empty"):
        load(tmp_path)
    picture.unlink()
    with pytest.raises(InputError, match=r"picture of .*a\.txt is missing"):
        load(tmp_path)


def test_damaged_files_are_named(tmp_path):
    whole = write_mat(tmp_path / "joints.mat", joints=np.ones((3, 13, 5))).read_bytes()
    cases = [
        ("joints.mat", whole, "shape"),
        ("joints.mat", whole[:300], "damaged"),
        ("joints.mat", b"", "damaged"),
        ("x.json", b'{"annotations":\n[', "line 2, column 2"),
        ("x.json", b'{"some": "thing"}', "no pose labels found"),
        ("x.csv", DEEPLABCUT.encode("utf-16"), "not UTF-8"),
    ]
    for name, content, message in cases:
        (tmp_path / name).write_bytes(content)
        with pytest.raises(InputError, match=f"{name}.*{message}"):
            load(tmp_path / name)


def test_yaml_runs_no_code_and_loading_writes_nothing(tmp_path):
    text = f"kpt_shape: !!python/object/apply:os.mkdir ['{tmp_path / 'made'}']"
    path = write_text(tmp_path / "data.yaml", text)
    with pytest.raises(InputError, match="line 1: not valid YAML"):
        load(tmp_path)
    assert list(tmp_path.iterdir()) == [path]


@given(st.data())
def test_any_cut_in_a_text_file_loads_or_is_an_input_error(tmp_path_factory, data):
    folder = tmp_path_factory.mktemp("cut")
    coco = write_coco(folder / "x.json", "ab", skeleton=[[1, 2]])
    for path in coco, write_text(folder / "x.csv", DEEPLABCUT):
        text = path.read_text()
        start = data.draw(st.integers(0, len(text)))
        write_text(path, text[:start] + text[start + data.draw(st.integers(1, 12)) :])
        try:
            assert load(path, "all").labelled.any()
        except InputError as error:
            assert path.name in str(error)


def claim_size(png, side):
    content = bytearray(png.read_bytes())
    content[16:24] = struct.pack(">II", side, side)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    png.write_bytes(content)


def test_every_broken_picture_is_named_with_its_place(tmp_path):
    expected = {"absent.jpg": "is missing", "empty.jpg": "is empty", "text.png": "is not a picture"}
    write_text(tmp_path / "empty.jpg", "")
    write_text(tmp_path / "text.png", "words")
    good = []
    for suffix in "jpg", "png", "bmp", "gif", "webp":
        good.append(write_picture(tmp_path / f"good.{suffix}", (64, 64)).name)
        content = (tmp_path / good[-1]).read_bytes()
        (tmp_path / f"cut.{suffix}").write_bytes(content[: len(content) * 3 // 4])
        expected[f"cut.{suffix}"] = "cannot be read"
    for mode, suffix in ("CMYK", "jpg"), ("L", "bmp"), ("P", "png"), ("I;16", "png"):
        good.append(f"{mode}.{suffix}")
        Image.new(mode, (8, 8)).save(tmp_path / good[-1])
    write_picture(tmp_path / "tiff.jpg", format="TIFF")
    Image.open(tmp_path / "good.png").convert("P").save(tmp_path / "palette.bmp")
    good += ["tiff.jpg", "palette.bmp"]
    for side in 10_001, 60_000:
        claim_size(write_picture(tmp_path / f"{side}.png"), side)
        expected[f"{side}.png"] = "has more than 100 megapixels"
    poses = load(write_coco(tmp_path / "x.json", "ab", [*expected, *good]), "all")

    require_pictures(poses[len(expected) :])
    with pytest.raises(InputError, match=f"{len(expected)} pictures cannot be used") as error:
        require_pictures(poses)
    lines = str(error.value).splitlines()[1:]
    for number, (line, (name, cause)) in enumerate(zip(lines, expected.items(), strict=True), 1):
        assert f"{name} {cause}" in line and line.endswith(f"(x.json, annotation {number})")


def test_labels_made_on_an_unrotated_copy_are_refused(tmp_path):
    write_picture(tmp_path / "a.jpg", (40, 20), orientation=8)
    content = coco_content("a", [("a.jpg", [1, 1, 2], {})])
    content["images"][0] |= {"width": 20, "height": 40}
    require_pictures(load(write_json(tmp_path / "x.json", content), "all"))
    content["images"][0] |= {"width": 40, "height": 20}
    with pytest.raises(InputError, match="is 20 x 40 upright, but its labels are for 40 x 20"):
        require_pictures(load(write_json(tmp_path / "x.json", content), "all"))


def test_survey(tmp_path):
    write_picture(tmp_path / "a.jpg", (40, 20))
    people = [
        ("a.jpg", [39, 19, 2, 0, 0, 0], {}),
        ("a.jpg", [39, 21, 2, 0, 0, 0], {}),
        ("a.jpg", [0] * 6, {"bbox": [1, 1, 5, 5]}),
        ("b.jpg", [1, 1, 1, 0, 0, 0], {}),
    ]
    found = survey(load(write_json(tmp_path / "x.json", coco_content("pq", people)), "all"))
    assert (found.subjects, found.pictures, found.ignored, found.outside) == (3, 2, 1, 1)
    assert found.to_dict()["labelled"] == {"p": 3, "q": 0}
    for words in "b.jpg is missing", "q is never labelled", "a.jpg (x.json, annotation 2)":
        assert words in str(found)
