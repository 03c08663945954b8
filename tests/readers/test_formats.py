import json
from pathlib import Path

import numpy as np
import pytest
import scipy.io
from numpy.testing import assert_allclose

from keras_partcrf import InputError, Skeleton
from keras_partcrf.data.loading import load
from tests.readers.label_files import (
    DEEPLABCUT,
    DEEPLABCUT_POINTS,
    NAN,
    coco_content,
    structs,
    write_coco,
    write_json,
    write_mat,
    write_picture,
    write_text,
    write_yolo,
)


def names(poses):
    return [Path(path).name for path in poses.paths]


def test_lsp_keeps_occluded_joints_and_boxes_the_picture(tmp_path):
    joints = np.ones((3, 14, 1002))
    joints[:, 2, 1000] = 11, 21, 0
    joints[:, 3, 1000] = -4, 500, 1
    write_mat(tmp_path / "joints.mat", joints=joints)
    write_picture(tmp_path / "images/im1001.jpg", (50, 100))
    test = load(tmp_path, "test")
    assert names(test) == ["im1001.jpg", "im1002.jpg"]
    assert_allclose(test.keypoints[0, 2:4], [[10, 20], [-5, 499]])
    assert_allclose(test.boxes[0], [4.5, 9.5, 40, 80])
    assert names(load(tmp_path)) == [f"im{number:04}.jpg" for number in range(1, 1001)]


def test_lspet_drops_junk_positions_and_widens_the_box_of_a_few_joints(tmp_path):
    joints = np.ones((14, 3, 2))
    joints[0, :2] = [[31], [61]]
    joints[2:, :, 1] = 999, 999, 0
    poses = load(write_mat(tmp_path / "joints.mat", joints=joints))
    assert poses.labelled.sum(axis=1).tolist() == [14, 2]
    assert_allclose(poses.boxes, [[0, 0, 30, 60], [0, -30, 30, 120]])
    assert names(poses) == ["im00001.jpg", "im00002.jpg"]
    with pytest.raises(InputError, match="no test rows"):
        load(tmp_path, "test")
    other = write_coco(tmp_path / "other/test.json", Skeleton.lsp().joints)
    assert names(load([tmp_path, other], "test")) == ["a.jpg"]


def test_mpii_release(tmp_path):
    head = {"x1": np.uint8(200), "y1": np.uint8(60), "x2": np.uint8(230), "y2": np.uint8(20)}
    points = structs(
        {"id": 9, "x": 101.5, "y": 11, "is_visible": []},
        {"id": 0, "x": 91, "y": 301, "is_visible": 0},
    )
    place = {"scale": 2.0, "objpos": structs({"x": 101, "y": 151})}
    person = head | {"annopoints": structs({"point": points})} | place
    bystander = head | {"annopoints": [], "scale": [], "objpos": []}
    annolist = structs(
        {"image": structs({"name": "hidden.jpg"}), "annorect": structs(place)},
        {"image": structs({"name": "nobody.jpg"}), "annorect": []},
        {"image": structs({"name": "a.jpg"}), "annorect": structs(bystander, person)},
    )
    release = structs({"annolist": annolist, "img_train": [0, 1, 1]})
    write_mat(tmp_path / "mpii_human_pose_v1_u12_2/mpii_human_pose_v1_u12_1.mat", RELEASE=release)
    picture = write_picture(tmp_path / "images/a.jpg")
    poses = load(tmp_path, "all")
    assert poses.paths.tolist() == [str(picture)]
    assert (poses.skeleton, poses.metric, poses.labelled.sum()) == (Skeleton.mpii(), "pckh", 2)
    assert_allclose(poses.keypoints[0, [0, 9]], [[90, 300], [100.5, 10]])
    assert_allclose(poses.head_sizes, [30])
    assert_allclose(poses.boxes, [[-100, -20, 400, 400]])


def test_hrnet_folder_never_trains_on_validation_or_twice_on_a_person(tmp_path):
    def person(name):
        flags = [0] + [1] * 15
        return {"image": name, "joints": [[5, 7]] * 16, "joints_vis": flags} | place

    place = {"center": [1, 1], "scale": 1}
    write_json(tmp_path / "annot/train.json", [person("a.jpg")])
    write_json(tmp_path / "annot/valid.json", [person("b.jpg")])
    write_json(tmp_path / "annot/trainval.json", [person("a.jpg"), person("b.jpg")])
    write_json(tmp_path / "annot/test.json", [{"image": "c.jpg"} | place])
    assert names(load(tmp_path)) == ["a.jpg"]
    test = load(tmp_path, "test")
    assert names(test) == ["b.jpg"]
    assert_allclose(test.keypoints[0, :2], [[NAN, NAN], [4, 6]])


def test_flic(tmp_path):
    coords = np.stack([np.arange(1.0, 30), np.full(29, 51)])
    examples = [
        {"coords": coords, "filepath": f"{at}.jpg", "istrain": train, "istest": test}
        for at, (train, test) in enumerate([(1, 0), (0, 1), (0, 0)])
    ]
    write_mat(tmp_path / "examples.mat", examples=structs(*examples))
    train, test = load(tmp_path), load(tmp_path, "test")
    assert (names(train), names(test), test.metric) == (["0.jpg"], ["1.jpg"], "flic")
    found = dict(zip(test.skeleton.joints, test.keypoints[0].tolist(), strict=True))
    assert [found[x] for x in ("left_wrist", "right_hip", "nose")] == [[2, 50], [9, 50], [16, 50]]
    assert (len(test.skeleton.symmetries), len(test.skeleton.limbs)) == (5, 6)


def test_coco_flags_boxes_and_what_is_ignored(tmp_path):
    people = [
        ("a.jpg", [1, 2, 2, 3, 4, 1, 9, 9, 0], {"bbox": [0, 1, 7, 8], "area": 30}),
        ("a.jpg", [0] * 9, {"bbox": [5, 5, 9, 9]}),
        ("b.jpg", [-2, 2, 2, 4, 6, 2, 0, 3, 2], {}),
        ("b.jpg", [1] * 9, {"bbox": [5, 5, 9, 9], "iscrowd": 1}),
    ]
    content = coco_content(["tip", "mid", "end"], people, skeleton=[[1, 2], [2, 1], [2, 3]])
    content["images"].append({"id": 1, "file_name": "nobody.jpg"})
    poses = load(write_json(tmp_path / "labels.json", content), "all")
    assert_allclose(poses.keypoints[0], [[1, 2], [3, 4], [NAN, NAN]])
    assert_allclose(poses.boxes, [[0, 1, 7, 8], [-2.48, 1.52, 6.96, 4.96]], 1e-6)
    assert poses.boxed.tolist() == [True, False]
    assert (poses.skeleton.limb_ends, poses.image_ids.tolist()) == ([(0, 1), (1, 2)], [10, 11])
    assert names(poses.ignored) == ["a.jpg", "b.jpg", "nobody.jpg"]


def test_coco_limbs_counted_from_zero(tmp_path):
    path = write_coco(tmp_path / "x.json", "abc", skeleton=[[0, 1], [1, 2]])
    assert load(path, "all").skeleton.limb_ends == [(0, 1), (1, 2)]


@pytest.mark.parametrize(
    "labels, pictures",
    [
        ("annotations/person_keypoints_{}2017.json", "{}2017"),
        ("annotations/{}.json", "images/{}"),
        ("{}/_annotations.coco.json", "{}"),
    ],
)
def test_coco_layouts_keep_their_own_splits(tmp_path, labels, pictures):
    expected = {}
    for side in "train", "val":
        write_coco(tmp_path / labels.format(side), "ab", ["0.jpg"])
        expected[side] = [str(write_picture(tmp_path / pictures.format(side) / "0.jpg"))]
    assert load(tmp_path).paths.tolist() == expected["train"]
    assert load(tmp_path, "test").paths.tolist() == expected["val"]
    with pytest.raises(InputError, match="no train rows"):
        load(tmp_path / labels.format("val"))


def test_yolo_scales_by_the_upright_picture(tmp_path):
    line = "0 0.5 0.5 0.5 0.25  0.25 0.5 1  0.9 0.9 0  1.1 0.1 2\n"
    config = {"val": "images/val", "kpt_shape": [3, 3], "flip_idx": [0, 2, 1], "path": "/moved"}
    write_yolo(tmp_path, {"train/a": line, "train/nobody": "", "val/b": line}, **config)
    write_picture(tmp_path / "images/val/b.jpg", (40, 20), orientation=6)
    train, test = load(tmp_path), load(tmp_path, "test")
    assert_allclose(train.keypoints, [[[10, 10], [NAN, NAN], [44, 2]]])
    assert_allclose(train.boxes, [[10, 7.5, 20, 5]])
    assert_allclose(test.keypoints[0, 0], [5, 20])
    assert train.skeleton.mirror_order() == [0, 2, 1]
    assert (names(train.ignored), test.ignored) == (["nobody.jpg"], None)


def test_yolo_names(tmp_path):
    lines = {"train/a": "0 .5 .5 1 1" + " .5 .5" * 17}
    write_yolo(tmp_path, lines, kpt_shape=[17, 2], flip_idx=Skeleton.coco().mirror_order())
    assert load(tmp_path, "all").skeleton == Skeleton.coco()
    lines = {"train/a": "0 .5 .5 1 1 .5 .5 0 0"}
    write_yolo(tmp_path, lines, kpt_shape=[2, 2], kpt_names={0: ["tip", "end"]})
    poses = load(tmp_path, "all")
    assert (poses.skeleton.joints, poses.labelled.tolist()) == (("tip", "end"), [[True, False]])


def test_deeplabcut_project(tmp_path):
    for video in "ab":
        text = DEEPLABCUT.replace("/a/", f",{video},").replace(",lab,", ",,,lab,", 1)
        text = text.replace("bodyparts,", "bodyparts,,,").replace("coords,", "coords,,,")
        write_text(tmp_path / f"labeled-data/{video}/CollectedData_Val.csv", text)
        write_picture(tmp_path / f"labeled-data/{video}/img0.png")
    write_text(tmp_path / "config.yaml", "bodyparts: []\nskeleton: [[snout, leftear], [a, b]]")
    poses = load(tmp_path, "all")
    assert_allclose(poses.keypoints, DEEPLABCUT_POINTS * 2)
    assert poses.paths[2] == str(tmp_path / "labeled-data/b/img0.png")
    assert_allclose(poses.boxes[0], [1.2, 1.95, 4.1, 4.35], 1e-6)
    assert not poses.boxed.any() and poses.exhaustive.all()
    assert (poses.skeleton.limb_ends, poses.skeleton.mirror_order()) == ([(0, 1)], [0, 2, 1])
    assert len(load(tmp_path / "config.yaml")) > 0


def test_deeplabcut_with_several_animals(tmp_path):
    text = (
        "scorer,s,s,s,s,s,s,s,s,s,s\n"
        "individuals,m1,m1,m1,m1,m2,m2,m2,m2,single,single\n"
        "bodyparts,snout,snout,tail,tail,snout,snout,tail,tail,corner,corner\n"
        "coords,x,y,x,y,x,y,x,y,x,y\n"
        "0.png,1,2,5,8,11,12,15,18,99,99\n"
        "1.png,,,,,21,22,25,28,99,99\n"
        "2.png,,,,,,,,,,\n"
    )
    poses = load(write_text(tmp_path / "CollectedData.csv", text), "all")
    assert (names(poses), poses.skeleton.joints) == (["0.png", "0.png", "1.png"], ("snout", "tail"))
    assert_allclose(poses.boxes, [[x - 0.48, x + 0.52, 4.96, 6.96] for x in (1, 11, 21)], 1e-6)
    assert (poses.exhaustive.tolist(), poses.ignored) == ([True, True, False], None)


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace(",", ";").replace("1.5", "1,5").replace("2.", "2,"),
        lambda text: text.replace(",", "\t"),
        lambda text: text.replace(",", " , "),
        lambda text: "Mice, spring\n,,\n" + text.replace("\n", "\n\n"),
        lambda text: text.replace("\n", ",,\n"),
        lambda text: text.replace("\n", ",a note\n"),
        lambda text: text.replace("/", "\\").replace("labeled-data", "D:\\old\\labeled-data"),
        lambda text: text.replace("bodyparts", "BodyParts").replace("x,y", "X,Y"),
        lambda text: text.replace("img0.png", "IMG0.PNG").replace(",,,", ",NaN,NA,"),
    ],
)
def test_deeplabcut_as_people_save_it(tmp_path, resave):
    picture = write_picture(tmp_path / "labeled-data/a/img0.png")
    poses = load(write_text(tmp_path / "CollectedData.csv", resave(DEEPLABCUT)), "all")
    assert_allclose(poses.keypoints, DEEPLABCUT_POINTS)
    assert (poses.paths[0], poses.skeleton.joints[1]) == (str(picture), "leftear")


def test_frames_of_a_missing_video_are_not_taken_from_another(tmp_path):
    write_picture(tmp_path / "labeled-data/a/img0.png")
    text = DEEPLABCUT.replace("a/img1", "b/img0")
    poses = load(write_text(tmp_path / "labeled-data/a/CollectedData.csv", text), "all")
    assert [Path(path).exists() for path in poses.paths] == [True, False]


@pytest.mark.parametrize(
    "folder, rows, joints",
    [("lsp", 2000, 14), ("lspet", 9500, 14), ("mpii_sports", 1907, 16), ("mouse", 90, 17)],
)
def test_public_sets(real_data, folder, rows, joints):
    poses = load(real_data / folder, "all")
    assert poses.keypoints.shape == (rows, joints, 2)
    assert np.isfinite(poses.boxes).all() and Path(poses.paths[-1]).is_file()
    assert len(poses.skeleton.symmetries) == (0 if folder == "mouse" else 6)


def test_head_sizes_from_mpii_scales_equal_the_official_head_boxes(real_data):
    path = real_data / "published/mpii/mpii_val.json"
    corners = scipy.io.loadmat(real_data / "mpii/annot/gt_valid.mat")["headboxes_src"]
    poses = load(path, "test")
    assert len(poses) == len(json.loads(path.read_text()))
    assert_allclose(poses.head_sizes, 0.6 * np.hypot(*(corners[1] - corners[0])), rtol=1e-5)
