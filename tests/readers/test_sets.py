"""Splits, merging and skeletons."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from keras_partcrf import InputError, Limb, Skeleton
from keras_partcrf.data import load, merge
from keras_partcrf.data.pose_set import PoseSet
from keras_partcrf.data.readers.joint_names import symmetries_by_name
from keras_partcrf.data.splits import hold_out
from tests.readers.label_files import NAN, write_coco, write_text, write_yolo

EARS = Skeleton(["nose", "left_ear", "right_ear"], symmetries=[("left_ear", "right_ear")])


def made_up(skeleton, paths=("a.jpg",)):
    keypoints = np.zeros((len(paths), len(skeleton.joints), 2), np.float32)
    return PoseSet(skeleton, np.array(paths), keypoints, np.ones((len(paths), 4), np.float32))


def names(poses):
    return {Path(path).name for path in poses.paths}


def test_a_pictures_side_survives_a_move_and_more_labels(tmp_path):
    pictures = [f"{number}.jpg" for number in range(400)]
    before = write_coco(tmp_path / "one/x.json", "ab", pictures[:200] * 2)
    after = write_coco(tmp_path / "two/y.json", "ab", pictures[::-1])
    train, test = names(load(before)), names(load(before, "test"))
    assert not train & test and len(train | test) == 200 and 25 < len(test) < 55
    assert train < names(load(after)) and test < names(load(after, "test"))


def test_the_seeded_split_is_the_same_in_every_release(tmp_path):
    path = write_coco(tmp_path / "x.json", "ab", [f"img{n:02}.png" for n in range(1, 31)])
    assert {x for x in names(load(path, "test")) if x < "img13"} == {"img01.png", "img06.png"}


def test_test_files_go_before_validation_files_and_neither_trains(tmp_path):
    for side in "train", "val", "test":
        write_coco(tmp_path / f"{side}.json", "ab", [f"{side}.jpg"])
    assert (names(load(tmp_path)), names(load(tmp_path, "test"))) == ({"train.jpg"}, {"test.jpg"})
    assert len(load(tmp_path, "all")) == 3


def test_yolo_that_validates_on_its_training_pictures_gets_a_real_split(tmp_path):
    lines = {f"train/{number}": "0 .5 .5 1 1 .5 .5" for number in range(25)}
    write_yolo(tmp_path, lines, val="images/train", kpt_shape=[1, 2])
    train, test = names(load(tmp_path)), names(load(tmp_path, "test"))
    assert not train & test and len(train | test) == 25


@given(
    st.lists(st.integers(0, 30), min_size=2).filter(lambda owners: len(set(owners)) > 1),
    st.floats(0.01, 0.99),
    st.integers(1, 20),
    st.integers(0, 5),
)
def test_hold_out_cuts_between_pictures(owners, fraction, at_most, seed):
    poses = made_up(EARS, [f"{owner}.jpg" for owner in owners])
    train, validation = hold_out(poses, fraction, at_most, seed)
    assert len(train) and len(validation) and len(train) + len(validation) == len(poses)
    assert not names(train) & names(validation)
    assert len(validation) <= at_most or len(names(validation)) == 1


def test_hold_out_follows_fraction_and_seed_and_never_takes_a_trained_picture():
    poses = made_up(EARS, [f"{number}.jpg" for number in range(2000)])
    train, validation = hold_out(poses[:1000], 0.1, None, 0)
    assert 75 < len(validation) < 125
    assert names(validation) != names(hold_out(poses[:1000], 0.1, None, 1)[1])
    assert not names(train) & names(hold_out(poses, 0.1, 150, 0)[1])


def test_rows_are_selected_with_all_their_columns(tmp_path):
    poses = load(write_coco(tmp_path / "x.json", "ab", ["a.jpg", "b.jpg", "c.jpg"]), "all")
    for rows in 2, [2], slice(2, None), np.array([False, False, True]):
        assert (poses[rows].image_ids.tolist(), poses[rows].keypoints[0, 0, 1]) == ([12], 2)


def test_sets_merge_by_joint_name(tmp_path):
    mpii = [name.replace("neck", "upper_neck").title() for name in Skeleton.mpii().joints]
    files = (
        write_coco(tmp_path / "a.json", Skeleton.lsp().joints),
        write_coco(tmp_path / "b.json", mpii),
    )
    poses = load(files, "all")
    assert poses.skeleton == Skeleton.lsp().union(Skeleton.mpii())
    columns = [poses.skeleton.joints.index(name) for name in ("neck", "pelvis", "left_wrist")]
    assert_allclose(poses.keypoints[:, columns, 0], [[12, NAN, 11], [8, 6, 15]])
    assert load(files, "all", skeleton="lsp").skeleton == Skeleton.lsp()


@pytest.mark.parametrize(
    "other, mirror_order",
    [
        (Skeleton(["Nose", "left_ear"]), [0, 2, 1]),
        (Skeleton(["nose", "p", "q"], symmetries=[("p", "q")]), [0, 2, 1, 4, 3]),
        (Skeleton(["nose", "paw1", "paw2"]), None),
        (Skeleton(["left_ear", "p"], symmetries=[("left_ear", "p")]), None),
    ],
)
def test_merging_mirrors_only_if_every_joints_twin_is_known(other, mirror_order):
    skeleton = merge([made_up(EARS), made_up(other)]).skeleton
    assert (skeleton.mirror_order() if skeleton.symmetries else None) == mirror_order


@pytest.mark.parametrize(
    "joints, pairs",
    [
        ("nose EarLeft EarRight tail1 tail2", [("EarLeft", "EarRight")]),
        ("R_paw L_paw bright_spot", [("L_paw", "R_paw")]),
        ("leftear rightear lip", [("leftear", "rightear")]),
        ("left_ear right_ear left_paw", []),
        ("left_ear right_ear paw1LH paw4RH", []),
        ("left_ear right_ear lwri rwri", []),
        ("left_ear right_ear eye1 eye2", []),
    ],
)
def test_symmetries_come_from_names_only_where_they_are_clear(joints, pairs):
    assert symmetries_by_name(joints.split()) == pairs


def test_skeleton_file_supplies_what_it_states_and_keeps_the_rest(tmp_path):
    labels = write_coco(tmp_path / "x.json", EARS.joints)

    def skeleton(text):
        return load(labels, "all", write_text(tmp_path / "skeleton.yaml", text)).skeleton

    found = skeleton("limbs: [[nose, left_ear, 0.5]]")
    assert found == Skeleton(EARS.joints, [Limb("nose", "left_ear", 0.5)], EARS.symmetries)
    assert skeleton("symmetries: []").symmetries == ()
    assert skeleton("joints: [left_ear, nose]") == Skeleton(["left_ear", "nose"])
    for text, message in [
        ("limbs: [[nose, tail]]", "skeleton.yaml: `limbs` names 'tail'"),
        ("joints: [nose, tail]", "'tail', which is none of the labels' joints"),
        ("bones: []", "`bones` is none of the keys"),
    ]:
        with pytest.raises(InputError, match=message):
            skeleton(text)


@pytest.mark.parametrize("flip_idx", [None, [0, 2, 1]])
def test_skeleton_file_names_joints_that_are_only_numbered(tmp_path, flip_idx):
    lines = {"train/a": "0 .5 .5 1 1 .1 .1 .2 .2 .3 .3"}
    labels = write_yolo(tmp_path, lines, kpt_shape=[3, 2], flip_idx=flip_idx)
    path = write_text(tmp_path / "s.json", '{"joints": ["nose", "left_ear", "right_ear"]}')
    assert load(labels, "all", path).skeleton == EARS
    with pytest.raises(InputError, match="has 3 joints, and the skeleton has 14"):
        load(labels, "all", "lsp")
