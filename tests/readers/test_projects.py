"""Projects and exports as their tools leave them: which files count, paths, classes and flags."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest
from numpy.testing import assert_allclose

from keras_partcrf import InputError, data
from keras_partcrf.data import load
from tests.readers.label_files import (
    DEEPLABCUT,
    DEEPLABCUT_POINTS,
    NAN,
    coco_content,
    write_coco,
    write_json,
    write_picture,
    write_text,
    write_yolo,
)

TABLE = "labeled-data/a/CollectedData_lab.csv"
STALE = DEEPLABCUT.replace("1.5", "2.5")
LINE = "0 .5 .5 1 1 .25 .5 2 .5 .5 2 .75 .5 2\n"
EYES = ["left_eye", "right_eye", "tail"]


def names(poses):
    return [Path(path).name for path in poses.paths] if poses else []


def reports(poses, *words):
    return any(all(word in line for word in words) for line in poses.findings)


@pytest.mark.parametrize("config", [None, "scorer: lab\nbodyparts: [snout, leftear, rightear]"])
@pytest.mark.parametrize(
    "copy", ["windows", "linux", " - Copy", " - Copy (2)", " copy 2", " (1)", "_old", " - Kopie"]
)
def test_copies_of_a_table_are_reported_and_not_read(tmp_path, copy, config):
    write_text(tmp_path / TABLE, DEEPLABCUT)
    write_text(tmp_path / TABLE.replace("_lab", f"_lab{copy}"), STALE)
    write_text(tmp_path / TABLE.replace("/a/", "/a - Copy/"), STALE)
    if config:
        write_text(tmp_path / "config.yaml", config)
    poses = load(tmp_path)
    assert_allclose(poses.keypoints, DEEPLABCUT_POINTS)
    assert reports(poses, f"lab{copy}.csv") and reports(poses, "a - Copy")


def test_the_project_says_whose_labels_which_videos_and_which_joints_count(tmp_path):
    write_text(tmp_path / TABLE, DEEPLABCUT)
    write_text(tmp_path / TABLE.replace("_lab", "_guest"), STALE)
    write_text(tmp_path / TABLE.replace("/a/", "/b/"), DEEPLABCUT.replace("/a/", "/b/"))
    with pytest.raises(InputError, match=r"_guest.csv and .*_lab.csv label a subject of .*img0"):
        load(tmp_path)
    config = "scorer: lab\nvideo_sets:\n  D:\\videos\\a.avi: {}\nbodyparts: [snout, rightear]"
    write_text(tmp_path / "config.yaml", config)
    poses = load(tmp_path)
    assert_allclose(poses.keypoints, np.array(DEEPLABCUT_POINTS)[:, ::2])
    assert all(reports(poses, x) for x in ("_guest.csv", "labeled-data/b", "leftear"))


def test_a_video_that_the_project_lists_is_no_copy(tmp_path):
    for video in "a", "a_old":
        write_text(
            tmp_path / TABLE.replace("/a/", f"/{video}/"), DEEPLABCUT.replace("/a/", f"/{video}/")
        )
    write_text(tmp_path / "config.yaml", "bodyparts: []\nvideo_sets: {a.mp4: , a_old.mp4: }")
    assert len(load(tmp_path)) == 4


@pytest.mark.parametrize(
    "name, content",
    [
        ("notes.csv", "día,peso\n1,2".encode("latin-1")),
        ("notes.csv", b"bodypart,remark\nsnout,pink"),
        ("settings.json", b"{// mine\n}"),
        ("settings.json", b"[" * 100_000),
        ("env.yaml", b"a: [b"),
    ],
    ids=range(5),
)
def test_an_unrelated_file_that_cannot_be_read_is_only_reported(tmp_path, name, content):
    write_coco(tmp_path / "x.json", "ab")
    (tmp_path / name).write_bytes(content)
    poses = load(tmp_path)
    assert len(poses) == 1 and reports(poses, name)


def test_a_damaged_label_file_beside_a_good_one_is_refused(tmp_path):
    write_text(tmp_path / "y.json", write_coco(tmp_path / "x.json", "ab").read_text()[:30])
    with pytest.raises(InputError, match=r"y\.json, line 1"):
        load(tmp_path)


@pytest.mark.parametrize(
    "name, text, message",
    [
        ("x.json", "[" * 100_000, "nested too deeply"),
        ("x.yaml", "[" * 2000, "nested too deeply"),
        (
            "x.yaml",
            "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40)),
            "more than",
        ),
    ],
    ids=range(3),
)
def test_endless_nesting_is_refused(tmp_path, name, text, message):
    with pytest.raises(InputError, match=f"{name}: {message}"):
        load(write_text(tmp_path / name, text))


def write_h5(path, points):
    """The layout of pandas' "fixed" format, with rows keyed by folder, video and file."""
    columns = [("lab", x, axis) for x in ("snout", "leftear", "rightear") for axis in "xy"]
    rows = [("labeled-data", "a", f"img{n}.png") for n in range(2)]
    path.parent.mkdir(parents=True, exist_ok=True)
    with h5py.File(path, "w") as file:
        frame = file.create_group("df_with_missing")
        frame.attrs["nblocks"] = 1
        frame["block0_values"] = np.reshape(points, (2, 6))
        for axis, keys in ("axis0", columns), ("block0_items", columns), ("axis1", rows):
            frame.attrs[f"{axis}_nlevels"] = 3
            for at, level in enumerate(np.array(keys, "S").T):
                distinct = np.unique(level, return_inverse=True)
                frame[f"{axis}_level{at}"], frame[f"{axis}_label{at}"] = distinct
    return path


def test_an_h5_table_is_read_alone_and_compared_with_a_csv_beside_it(tmp_path):
    write_h5((tmp_path / TABLE).with_suffix(".h5"), DEEPLABCUT_POINTS)
    poses = load(tmp_path)
    assert_allclose(poses.keypoints, DEEPLABCUT_POINTS)
    assert (names(poses), poses.skeleton.joints[1]) == (["img0.png", "img1.png"], "leftear")
    write_text(tmp_path / TABLE, DEEPLABCUT)
    assert (len(load(tmp_path)), load(tmp_path).findings) == (2, ())
    write_text(tmp_path / TABLE, STALE)
    assert reports(load(tmp_path), "differs from CollectedData_lab.h5")


def test_an_h5_table_that_needs_unpickling_is_refused(tmp_path):
    with h5py.File(tmp_path / "CollectedData_lab.h5", "w") as file:
        file["df_with_missing/table"] = [1]
    with pytest.raises(InputError, match="save it as CSV"):
        load(tmp_path)


def test_deeplabcuts_own_h5_file_gives_what_its_csv_does(real_data):
    table = real_data / "open_field/labeled-data/m4s1/CollectedData_Pranav.h5"
    ours, theirs = load(table, "all"), load(table.with_suffix(".csv"), "all")
    assert_allclose(ours.keypoints, theirs.keypoints)
    assert ours.paths.tolist() == theirs.paths.tolist()


@pytest.mark.parametrize(
    "third, cells, tail",
    [
        ("likelihood", "1,2,,3,4,0.1", [3, 4]),
        ("visible", "1,2,2,9,9,0", [NAN, NAN]),
        ("Visibility", "1,2,TRUE,9,9,FALSE", [NAN, NAN]),
        ("visible", "1,2,2,3,4,1", [3, 4]),
        ("note", "1,2,,0,0,", [NAN, NAN]),
        ("note", "1,2,,-1,-1,", [NAN, NAN]),
        ("note", "1,2", [NAN, NAN]),
    ],
)
def test_further_columns_and_stand_ins_for_no_label(tmp_path, third, cells, tail):
    text = f"bodyparts,1,1,1,no,no,no\ncoords,x,y,{third},x,y,{third}\na.png,{cells}\nb.png,,\n"
    write_text(tmp_path / "config.yaml", "skeleton: [[1, no]]")
    poses = load(write_text(tmp_path / "CollectedData.csv", text))
    assert_allclose(poses.keypoints, [[[1, 2], tail]])
    assert poses.skeleton.limb_ends == [(0, 1)]
    assert poses.ignored is None and reports(poses, "no label", "b.png")


def test_predictions_are_not_labels(tmp_path):
    write_text(tmp_path / "clipDLC.csv", "bodyparts,a,a,a\ncoords,x,y,likelihood\n0,1,2,.9")
    with pytest.raises(InputError, match=r"clipDLC\.csv has predictions"):
        load(tmp_path)


def test_a_frame_is_labelled_twice_however_its_path_is_spelt(tmp_path):
    write_picture(tmp_path / "labeled-data/a/img0.png")
    write_text(tmp_path / TABLE, DEEPLABCUT.replace("/a/img1", "\\a\\IMG0"))
    with pytest.raises(InputError, match=r"line 5: .* already labelled on line 4"):
        load(tmp_path)


def test_a_chain_of_joints_gives_a_limb_for_each_link(tmp_path):
    write_text(tmp_path / "config.yaml", "skeleton: [[leftear, snout, rightear, paw], [snout]]")
    poses = load(write_text(tmp_path / TABLE, DEEPLABCUT))
    assert poses.skeleton.limb_ends == [(0, 1), (0, 2)] and reports(poses, "[rightear, paw]")


def test_cocos_bad_edges_are_dropped_and_a_skeleton_file_is_obeyed(tmp_path):
    edges = [[1, 4], [1, 2], [3, 3], ["tail", "left_eye"], 7]
    labels = write_coco(tmp_path / "x.json", EYES, skeleton=edges)
    assert load(labels).skeleton.limb_ends == [(0, 1), (0, 2)] and reports(load(labels), "[1, 4]")
    own = write_text(tmp_path / "s.yaml", "limbs: [[right_eye, tail]]")
    assert load(labels, skeleton=own).skeleton.limb_ends == [(1, 2)]


def test_numbers_as_names_and_ids(tmp_path):
    content = coco_content([1, 2, 3], [("a.jpg", [1] * 9, {"category_id": "1", "image_id": 10.0})])
    labels = write_json(tmp_path / "x.json", content)
    limbs = write_text(tmp_path / "s.json", '{"joints": [3, 1], "limbs": [[3, 1, 0.5]]}')
    assert load(labels, skeleton=limbs).skeleton.get_config()["limbs"] == [["3", "1", 0.5]]
    named = write_text(tmp_path / "s.yaml", f"joints: {EYES}")
    assert load(labels, skeleton=named).skeleton.mirror_order() == [1, 0, 2]


def test_the_other_points_of_coco_whole_body_are_reported(tmp_path):
    person = ("a.jpg", [1] * 3, {"foot_kpts": [1] * 18, "face_kpts": [1] * 204})
    assert reports(load(write_json(tmp_path / "x.json", coco_content("a", [person]))), "face_kpts")


def two_classes(path, joints):
    people = [("a.jpg", [1, 1, 2, 5, 5, 2], {}), ("b.jpg", [2, 2, 2, 7, 7, 2], {"category_id": 2})]
    content = coco_content(joints, people, name="spoon")
    content["categories"].append({"id": 2, "name": "Tongs", "keypoints": joints})
    return write_json(path, content)


@pytest.mark.parametrize("joints", [["new-point-0", "new-point-1"], ["1", "2"], ["kp1", "kp2"]])
def test_classes_never_share_joints_that_are_only_numbered(tmp_path, joints):
    poses = load(two_classes(tmp_path / "x.json", joints))
    assert poses.labelled.tolist() == [[True, True, False, False], [False, False, True, True]]
    assert poses.ignored is None and reports(poses, "--class", "spoon, tongs")
    files = [write_coco(tmp_path / f"{x}.json", joints, name=x) for x in ("spoon", "tongs")]
    assert len(load(files).skeleton.joints) == 4


def test_one_class_is_chosen_by_name_and_the_others_are_background(tmp_path):
    labels = two_classes(tmp_path / "x.json", ["tip", "grip"])
    assert load(labels).keypoints.shape == (2, 2, 2)
    poses = load(labels, class_name="tongs")
    assert (names(poses), names(poses.ignored)) == (["b.jpg"], ["a.jpg"])
    assert np.isnan(poses.ignored.boxes).all()
    with pytest.raises(InputError, match=r"no class 'fork' with joints\. It has spoon, Tongs"):
        load(labels, class_name="fork")
    with pytest.raises(InputError, match="have no classes"):
        load(write_text(tmp_path / TABLE, DEEPLABCUT), class_name="fork")


@pytest.mark.parametrize("stone", ["1 .2 .2 .1 .1" + " 0" * 9, "1 .2 .2 .1 .1"])
@pytest.mark.parametrize("kpt_names", [{0: EYES}, {"0": EYES}, {"newt": EYES}, [EYES], EYES])
def test_yolo_class_with_boxes_alone_adds_no_joints(tmp_path, stone, kpt_names):
    config = {"kpt_shape": [3, 3], "names": ["newt", "stone"], "kpt_names": kpt_names}
    poses = load(write_yolo(tmp_path, {"train/a": LINE + stone, "train/b": stone}, **config))
    assert (list(poses.skeleton.joints), poses.skeleton.mirror_order()) == (EYES, [1, 0, 2])
    assert (names(poses), names(poses.ignored)) == (["a.jpg"], ["b.jpg"])
    assert reports(poses, "stone") and np.isnan(poses.ignored.boxes).all()


def test_yolo_class_with_fewer_joints_loses_its_padding(tmp_path):
    lines = {"train/a": LINE + "1 .2 .2 .1 .1 .2 .2 2" + " 0" * 6}
    labels = write_yolo(tmp_path, lines, kpt_shape=[3, 3], names={0: "newt", 1: "egg"})
    assert load(labels, class_name="egg").keypoints.shape == (1, 1, 2)


@pytest.mark.parametrize("last", ["0 0 0.012", ".3 .3 .2", "0 0 1"])
def test_yolo_joints_that_a_model_did_not_see_are_unlabelled(tmp_path, last):
    lines = {"train/a": f"0 .5 .5 1 1 .25 .5 .98 .5 .5 1 {last}"}
    poses = load(write_yolo(tmp_path, lines, kpt_shape=[3, 3]))
    assert poses.labelled.tolist() == [[True, True, False]] and reports(poses, "unlabelled")


def test_yolo_repeated_lines_and_a_bad_flip_idx_are_reported(tmp_path):
    poses = load(write_yolo(tmp_path, {"train/a": LINE * 2}, kpt_shape=[3, 3], flip_idx=[1, 2, 0]))
    assert (len(poses), poses.skeleton.symmetries) == (1, ())
    assert reports(poses, "Repeated") and reports(poses, "flip_idx")


@pytest.mark.parametrize(
    "home, config",
    [
        (".", "train: D:\\work\\set\\images\\train\nval: D:\\work\\set\\images\\val"),
        (".", "path: /content/set\ntrain: images/train\nvalidation: Images/VAL"),
        (".", "train: ../images/train\nval: Set-3/images/val\ntest: Set-3/test/images"),
        (".", "train: images/train\nval: images/val\ntest: /another/set/images"),
        (".", "Train: Train.txt\nValidation: Validation.txt\npath: ."),
        ("datasets/set", "path: set\ntrain: Train.txt\nval: Validation.txt\ntest: absent.txt"),
        ("datasets/set", "path: ../datasets/set\ntrain: [images/train]\nval: images/val\ntest:"),
    ],
)
def test_yolo_paths(tmp_path, home, config):
    write_yolo(tmp_path / home, {"train/a": LINE, "val/b": LINE}).unlink()
    write_text(tmp_path / home / "Train.txt", "data/images/train/a.jpg\n")
    write_text(tmp_path / home / "Validation.txt", "\ufeff./images/val/b.jpg\r\n")
    write_text(tmp_path / home / "absent.txt", "./images/test/c.jpg\n")
    write_text(tmp_path / "set.yaml", f"kpt_shape: [3, 3]\n{config}")
    assert (names(load(tmp_path)), names(load(tmp_path, "test"))) == (["a.jpg"], ["b.jpg"])


def test_yolo_subset_of_any_name(tmp_path):
    write_yolo(tmp_path, {"day 1/a": LINE})
    write_text(tmp_path / "day 1.txt", "data/images/day 1/a.jpg")
    write_text(tmp_path / "data.yaml", "kpt_shape: [3, 3]\nday 1: day 1.txt")
    assert names(load(tmp_path)) == ["a.jpg"]


def test_yolo_finds_each_label_file_and_knows_which_images_are_empty(tmp_path):
    write_yolo(tmp_path, {"train/a": LINE}, kpt_shape=[3, 3], test="images/test")
    for name in "Frame_1", "beside", "empty", "a - Copy", "../test/unlabelled":
        write_picture(tmp_path / f"images/train/{name}.jpg".replace("train/../", ""))
    for name in "labels/train/frame_1.TXT", "images/train/beside.txt", "labels/train/gone.txt":
        write_text(tmp_path / name, LINE)
    poses = load(tmp_path, "all")
    assert (names(poses), names(poses.ignored)) == (
        ["Frame_1.jpg", "a.jpg", "beside.jpg"],
        ["empty.jpg"],
    )
    assert all(reports(poses, x) for x in ("gone.txt", "empty.jpg", "a - Copy.jpg", "`test`"))


@pytest.mark.parametrize("link", ["images", "images/train", "images/train/day", "labels"])
def test_yolo_folders_may_be_links(tmp_path, link):
    labels = write_yolo(tmp_path / "set", {"train/day/a": LINE}, kpt_shape=[3, 3])
    (tmp_path / "set/images/train/loop").symlink_to(".")
    shutil.move(tmp_path / "set" / link, tmp_path / "store")
    (tmp_path / "set" / link).symlink_to(tmp_path / "store")
    assert names(load(labels)) == ["a.jpg"]


def test_coco_images_are_found_beside_a_link_to_the_annotations(tmp_path):
    write_coco(tmp_path / "store/deep/person_keypoints_day_1.json", "ab")
    picture = write_picture(tmp_path / "set/images/day_1/a.jpg")
    (tmp_path / "set/annotations").symlink_to(tmp_path / "store/deep")
    assert load(tmp_path / "set").paths.tolist() == [str(picture)]


def test_yolo_labels_without_their_yaml_file_say_so(tmp_path):
    write_yolo(tmp_path, {"train/a": LINE}).unlink()
    with pytest.raises(InputError, match=r"a\.txt has YOLO labels, and no YAML file"):
        load(tmp_path)


def test_images_of_nobody_are_checked_too_and_may_be_absent(tmp_path):
    content = json.loads(write_coco(tmp_path / "x.json", "ab").read_text())
    content["images"] += [{"id": x, "file_name": f"{x}.jpg"} for x in ("absent", "broken")]
    write_picture(tmp_path / "a.jpg")
    write_text(tmp_path / "broken.jpg", "")
    poses = load(write_json(tmp_path / "x.json", content))
    survey = data.checks.survey(poses)
    assert len(survey.faults) == 1 and "broken.jpg is empty" in survey.faults[0]
    assert "absent.jpg" in str(survey) and names(poses.ignored) == ["broken.jpg"]


def test_checks_come_with_the_package_and_load_no_framework():
    code = "from keras_partcrf import data; import sys; data.checks.survey; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "keras_partcrf.data.checks" in loaded
    assert not {"keras", "tensorflow", "sleap_io", "h5py", "scipy"} & set(loaded)


def test_inspect_takes_a_class_and_lists_findings_beside_faults(tmp_path, partcrf):
    labels = two_classes(tmp_path / "x.json", ["tip", "grip"])
    shutil.copy(labels, tmp_path / "x - Copy.json")
    printed = partcrf("inspect", tmp_path, "--class", "tongs", "--out", tmp_path, status=1).out
    assert all(x in printed for x in ("Subjects: 1 in", "x - Copy.json", "b.jpg is missing"))
