from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from keras_partcrf.drawing.figures import LEFT
from keras_partcrf.io.images import read_image
from keras_partcrf.io.video import Video
from tests.cli.squares import SquareTracker, joints_at, scene, write_image, write_video
from tests.io.clips import damage, write_clip

RED, GREEN, BLUE = (10, 30), (50, 40), (90, 60)


def test_everyone_is_found_by_default_and_drawn(predict, saved):
    write_image(Path("a.png"), RED, GREEN, BLUE)
    assert predict("a.png").out == "Wrote 3 poses to out/keypoints.json, and drew out/a.pose.jpg\n"
    assert saved("bbox", "score")[1] == ([*GREEN, 20, 20], 0.7)
    points = np.reshape(saved("keypoints"), (3, 3, 3))
    np.testing.assert_array_equal(points[..., :2], list(map(joints_at, (RED, GREEN, BLUE))))
    assert saved()[0]["joints"] == ["left", "right", "foot"] and "frame" not in saved()[0]
    assert np.abs(read_image("out/a.pose.jpg")[BLUE[::-1]] - np.array(LEFT)).max() < 60
    predict("a.png", "--overwrite", "--joint-threshold", 0.9)
    assert read_image("out/a.pose.jpg")[BLUE[::-1]][0] < 40 and len(saved()) == 3


@pytest.mark.parametrize("name", ["a.png", "a.mov"])
@pytest.mark.parametrize("option", [("--max-instances", 2), ("--threshold", 0.6)])
def test_the_number_and_the_least_score_of_subjects_can_be_set(predict, saved, name, option):
    write_image(Path("a.png"), RED, GREEN, BLUE)
    write_video(Path("a.mov"), [(RED, GREEN, BLUE)])
    predict(name, *option)
    assert saved("score") == [0.9, 0.7]


@pytest.mark.parametrize(
    "option", [("--max-instances", 0), ("--threshold", "nan"), ("--joint-threshold", 30)]
)
def test_a_number_out_of_range_is_refused(predict, option):
    assert f"{option[0]} must be" in predict("a.png", *option, status=1).err


def test_a_bad_file_is_reported_and_namesakes_keep_their_own_overlays(predict, saved):
    for name in "a/x.png", "a/X.bmp", "b/x.png":
        write_image(Path(name), RED)
    write_image(Path("b/empty.png"))
    Path("a/bad.jpg").write_text("words")
    printed = predict("a", "b", status=1).err
    assert "bad.jpg is not a picture" in printed and "Nobody was found in b/empty.png" in printed
    assert saved("file_name") == ["a/X.bmp", "a/x.png", "b/x.png"]
    assert len(list(Path("out").glob("*.pose.jpg"))) == 4


def test_whatever_looks_like_an_image_or_a_video_is_used_or_reported(predict, saved):
    write_image(Path("in/unnamed.png"), RED).rename("in/unnamed")
    write_image(Path("elsewhere/linked.tif"), RED)
    Path("in/link").symlink_to("../elsewhere")
    Path("elsewhere/loop").symlink_to("../in")
    for name in "camcorder.MTS", "camera.h264":
        write_clip(Path("in", name), [scene(RED)] * 2)
    first, second = Image.fromarray(scene(RED)), Image.fromarray(scene(GREEN))
    for name in "animated.gif", "stack.tif":
        first.save(Path("in", name), save_all=True, append_images=[second])
    first.save("in/still.gif")
    for name in "phone.HEIC", "notes.txt", "._still.gif", "earlier.pose.jpg":
        Path("in", name).write_text("words")
    Path("in/gone.png").symlink_to("nowhere")
    faults = predict("in", status=1).err.splitlines()[:-1]
    assert [line.split()[1] for line in faults] == ["in/gone.png", "in/phone.HEIC", "in/stack.tif"]
    assert [Path(name).stem for name in saved("file_name")] == [
        *("animated", "animated", "camcorder", "camcorder", "camera", "camera"),
        *("linked", "stack", "still", "unnamed"),
    ]


def test_video_gives_each_pose_its_frame_time_and_track(predict, saved):
    write_video(Path("a.mov"), [(RED, GREEN), (), (None, BLUE), ()], ticks=[0, 1, 7, 9])
    predict("a.mov")
    assert saved("frame", "time", "track_id") == [(0, 0, 0), (0, 0, 1), (2, 0.7, 1)]
    overlay = list(Video("out/a.pose.mp4"))
    assert [frame.time for frame in overlay] == [0, 0.1, 0.7, 0.9]
    tags = [frame.pixels[: BLUE[1] - 4, BLUE[0] - 10 :].max() > 150 for frame in overlay]
    assert tags == [False, False, True, False]


@pytest.mark.parametrize(
    "words, expected", [([], False), (["--no-smoothing"], False), (["--smoothing"], True)]
)
def test_smoothing_is_off_unless_asked_for(predict, monkeypatch, words, expected):
    seen, track = [], SquareTracker.__call__
    monkeypatch.setattr(
        SquareTracker, "__call__", lambda x, *rest: seen.append(x) or track(x, *rest)
    )
    predict(write_video(Path("a.mov"), [(RED,)]), "--no-overlays", *words)
    assert seen[0].smooth is expected and not list(Path("out").glob("*.mp4"))


def test_a_damaged_frame_is_reported_and_the_others_are_kept(predict, saved):
    damage(write_video(Path("a.mov"), [(RED,)] * 5), [2])
    assert "a.mov has 1 damaged frame: 2" in predict("a.mov", status=1).err
    assert saved("frame") == [0, 1, 3, 4]
    assert [frame.time for frame in Video("out/a.pose.mp4")] == [0, 0.1, 0.3, 0.4]
