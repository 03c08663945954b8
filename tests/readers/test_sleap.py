"""SLEAP projects, written by sleap-io."""

import json
import shutil
import sys
from pathlib import Path

import av
import h5py
import numpy as np
import pytest
import sleap_io as sio
from numpy.testing import assert_allclose

from keras_partcrf import InputError
from keras_partcrf.data import load, video_and_frame
from keras_partcrf.io.images import read_image
from tests.readers.label_files import NAN, write_picture

JOINTS = ["head", "wingL", "wingR", "forelegL4", "forelegR4"]
POINTS = np.array([[10, 5], [6, 12], [14, 12], [4, 4], [NAN, NAN]])


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


def write_video(path, blue=7):
    """A lossless clip, whose frame n has the colour (5 n, 9, blue)."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w") as container:
        stream = container.add_stream("ffv1", 25, width=32, height=24, pix_fmt="bgr0")
        for number in range(40):
            pixels = np.full((24, 32, 3), (5 * number, 9, blue), np.uint8)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
        container.mux(stream.encode())
    return sio.load_video(str(path))


def project(videos, numbers, animals=1):
    skeleton = sio.Skeleton(JOINTS, [("head", "wingL")], [("wingL", "wingR")])
    frames = [
        sio.LabeledFrame(
            x, n, [sio.Instance.from_numpy(POINTS + at, skeleton) for at in range(animals)]
        )
        for x in videos
        for n in numbers
    ]
    return sio.Labels(frames)


def colours(poses):
    return [read_image(path)[0, 0].tolist() for path in poses.paths]


@pytest.mark.parametrize("name", ["x.slp", "x.pkg.slp", "x.nwb"])
def test_a_project_is_read_with_its_frames_after_it_has_moved(tmp_path, name):
    labels = project([write_video(tmp_path / "old/videos/clip.avi")], [31, 2])
    if name == "x.nwb":
        sio.save_nwb(labels, tmp_path / "old" / name)
    else:
        sio.save_slp(labels, str(tmp_path / "old" / name), embed="pkg" in name, verbose=False)
    shutil.move(tmp_path / "old", tmp_path / "new")
    if "pkg" in name:
        shutil.rmtree(tmp_path / "new/videos")
    poses = load(tmp_path / "new")
    assert_allclose(poses.keypoints, [POINTS] * 2)
    found = dict(zip(map(video_and_frame, poses.paths), colours(poses), strict=True))
    assert found == {("clip.avi", 31): [155, 9, 7], ("clip.avi", 2): [10, 9, 7]}
    assert (poses.skeleton.limb_ends, poses.skeleton.mirror_order()) == ([(0, 1)], [0, 2, 1, 4, 3])


def test_videos_of_one_name_keep_their_own_frames_and_the_split_survives_a_move(tmp_path):
    videos = [write_video(tmp_path / f"old/{blue}/clip.avi", blue) for blue in (1, 2)]
    project(videos, range(20)).save(str(tmp_path / "old/x.slp"))
    before = load(tmp_path / "old", "test")
    assert len(list(tmp_path.glob("cache/**/*.png"))) == len(before)
    shutil.move(tmp_path / "old", tmp_path / "new")
    assert load(tmp_path / "new", "test").paths.tolist() == before.paths.tolist()
    everything = load(tmp_path / "new", "all")
    assert colours(everything) == [[5 * n, 9, blue] for blue in (1, 2) for n in range(20)]
    shutil.rmtree(tmp_path / "new/2")
    with pytest.raises(InputError, match=r"the video .*2/clip\.avi is missing"):
        load(tmp_path / "new")


def test_a_package_whose_videos_have_ids_with_gaps(tmp_path):
    videos = [write_video(tmp_path / f"{blue}.avi", blue) for blue in (1, 2)]
    path = tmp_path / "x.pkg.slp"
    sio.save_slp(project(videos, [3]), str(path), embed=True, verbose=False)
    with h5py.File(path, "r+") as file:  # As SLEAP writes it when a video has no labels.
        file.move("video1", "video7")
        entries = [x.replace(b"video1/", b"video7/") for x in file.pop("videos_json")[()]]
        frames = file.pop("frames")[()]
        frames["video"] *= 7
        file["videos_json"], file["frames"] = np.array(entries), frames
    assert colours(load(path)) == [[15, 9, 1], [15, 9, 2]]


def test_only_a_persons_labels_count_and_only_finished_frames_are_exhaustive(tmp_path):
    video = write_video(tmp_path / "clip.avi")
    labels = project([video], range(5), animals=2)
    guess = sio.PredictedInstance.from_numpy(POINTS + 9, skeleton=labels.skeleton)
    labels[1].instances.pop()
    labels[2].instances.append(guess)
    labels[3].instances = [sio.PredictedInstance.from_numpy(POINTS, skeleton=labels.skeleton)]
    labels[4].instances[0].points["visible"][0] = False
    labels.append(sio.LabeledFrame(video, 9, is_negative=True))
    labels.save(str(tmp_path / "x.slp"))
    poses = load(tmp_path)
    rows = [(video_and_frame(x)[1], y) for x, y in zip(poses.paths, poses.exhaustive, strict=True)]
    assert rows == [(0, True)] * 2 + [(1, False)] + [(2, False)] * 2 + [(4, True)] * 2
    assert poses.labelled[5].tolist() == [False, True, True, True, False]
    assert colours(poses.ignored) == [[45, 9, 7]] and "2 predicted" in poses.findings[0]


def test_a_project_of_images_uses_them_where_they_are(tmp_path):
    images = [str(write_picture(tmp_path / f"old/frames/{n}.png")) for n in range(3)]
    project([sio.load_video(images)], [2]).save(str(tmp_path / "old/x.slp"))
    shutil.move(tmp_path / "old", tmp_path / "new")
    assert load(tmp_path / "new").paths.tolist() == [str(tmp_path / "new/frames/2.png")]


def test_skeletons_are_classes(tmp_path):
    video = write_video(tmp_path / "clip.avi")
    kinds = [sio.Skeleton(["A", "B"], name=name) for name in ("fly", "food")]
    instances = [sio.Instance.from_numpy(POINTS[:2] + at, x) for at, x in enumerate(kinds)]
    sio.Labels([sio.LabeledFrame(video, 0, instances)], skeletons=kinds).save(
        str(tmp_path / "x.slp")
    )
    assert load(tmp_path).skeleton.joints == ("fly_A", "fly_B", "food_A", "food_B")
    assert_allclose(load(tmp_path, class_name="food").keypoints, [POINTS[:2] + 1])


def test_a_folder_gives_its_latest_version_and_refuses_rivals(tmp_path):
    video = write_video(tmp_path / "clip.avi")
    for version in 2, 10:
        project([video], [version]).save(str(tmp_path / f"labels.v{version:03}.slp"))
    assert video_and_frame(*load(tmp_path).paths) == ("clip.avi", 10)
    shutil.copy(tmp_path / "labels.v002.slp", tmp_path / "other.slp")
    with pytest.raises(InputError, match="Name the files to read"):
        load(tmp_path)


def test_a_skeletons_pickled_calls_are_not_made(tmp_path):
    path = tmp_path / "x.slp"
    project([write_video(tmp_path / "clip.avi")], [0]).save(str(path))
    with h5py.File(path, "r+") as file:
        metadata = json.loads(file["metadata"].attrs["json"])
        call = [{"py/function": "os.mkdir"}, {"py/tuple": [str(tmp_path / "made")]}]
        metadata["skeletons"][0]["links"][0]["type"] = {"py/reduce": call}
        file["metadata"].attrs["json"] = np.bytes_(json.dumps(metadata))
    assert len(load(path)) == 1 and not (tmp_path / "made").exists()


def test_faults_name_their_cause(tmp_path, monkeypatch):
    path = tmp_path / "x.slp"
    project([write_video(tmp_path / "clip.avi")], [99]).save(str(path))
    with pytest.raises(InputError, match=r"frame 99 of .*clip\.avi cannot be read"):
        load(path)
    path.write_bytes(path.read_bytes()[:999])
    with pytest.raises(InputError, match=r"x\.slp: sleap-io cannot read it"):
        load(path)
    monkeypatch.setitem(sys.modules, "sleap_io", None)
    with pytest.raises(InputError, match=r"keras_partcrf\[sleap\]"):
        load(path)


def test_the_flies_train_on_every_frame_and_each_is_the_right_one(real_data):
    poses = load(real_data / "flies/few.slp")
    assert (poses.keypoints.shape, len(poses.skeleton.symmetries)) == ((38, 13, 2), 5)
    wanted = {video_and_frame(path)[1]: Path(path) for path in poses.paths}
    with av.open(str(real_data / "flies/clip.mp4")) as clip:
        for number, frame in zip(range(241), clip.decode(video=0), strict=False):
            if number in wanted:
                assert_allclose(
                    read_image(wanted[number]), frame.to_ndarray(format="rgb24"), atol=3
                )
