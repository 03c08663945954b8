"""However a run ends, its keypoints are saved or the earlier ones stay."""

import errno
import json
import os
import signal
from pathlib import Path

import cv2
import pytest

from keras_partcrf.io.files import claimed, written_whole
from tests.cli.squares import SquareTracker, write_image, write_video

RED = (10, 30)


def contents():
    return {path.name: path.read_bytes() for path in Path("out").iterdir()}


def at_frame(monkeypatch, number, act):
    track = SquareTracker.__call__

    def tracked(tracker, pixels, time, frame_number, boxes):
        if frame_number == number:
            act()
        return track(tracker, pixels, time, frame_number, boxes)

    monkeypatch.setattr(SquareTracker, "__call__", tracked)


def fill_disk(*_):
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def test_earlier_results_stay_unless_new_ones_replace_them_by_request(predict):
    predict(write_image(Path("a.png"), RED))
    before = contents()
    assert "--overwrite" in predict(write_image(Path("b.png"), RED), status=1).err
    for name in "a.png", "a.mp4":
        Path(name).write_text("words")
    assert "nothing was written" in predict("a.png", "a.mp4", "--overwrite", status=1).err
    assert contents() == before


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_stopped_run_saves_its_poses_and_replaces_nothing(
    predict, saved, monkeypatch, request, number
):
    usual = signal.signal(number, signal.default_int_handler)  # In case the tests ignore it.
    request.addfinalizer(lambda: signal.signal(number, usual))
    write_video(Path("a.mov"), [(RED,)] * 9)
    at_frame(monkeypatch, 6, lambda: signal.raise_signal(number))
    assert "6 poses found so far" in predict("a.mov", status=128 + number).err
    assert saved("frame") == [*range(6)] and list(contents()) == ["keypoints.json"]
    at_frame(monkeypatch, 2, lambda: signal.raise_signal(number))
    predict("a.mov", "--overwrite", status=128 + number)
    assert len(saved()) == 6 and saved("frame", name="keypoints.partial.json") == [0, 1]


def test_a_signal_waits_until_the_keypoints_are_saved(predict, saved, monkeypatch):
    write_image(Path("a.png"), RED)
    monkeypatch.setattr(os, "fsync", lambda _: signal.raise_signal(signal.SIGTERM))
    predict("a.png", "--no-overlays", status=143)
    assert len(saved()) == 1


def test_running_out_of_memory_keeps_the_poses_so_far(predict, saved, monkeypatch):
    at_frame(monkeypatch, 2, lambda: bytearray(2**62))
    with pytest.raises(MemoryError):
        predict(write_video(Path("a.mov"), [(RED,)] * 4))
    assert saved("frame") == [0, 1]


def test_an_overlay_that_cannot_be_written_costs_no_keypoints(predict, saved):
    write_video(Path("in/blocked/a.mov"), [(RED,)] * 3)
    write_image(Path("in/blocked/b.png"), RED)
    write_image(Path("in/c.png"), RED)
    Path("out").mkdir()
    Path("out/blocked").touch()
    printed = predict("in", status=1).err
    assert "a.pose.mp4 could not be written" in printed and "b.pose.jpg could not be" in printed
    assert len(saved()) == 5 and Path("out/c.pose.jpg").exists()


def test_an_overlay_that_fills_the_disk_is_given_up(predict, saved, monkeypatch):
    write_video(Path("a.mov"), [(RED,)] * 20)
    monkeypatch.setattr(cv2, "cvtColor", fill_disk)
    assert "No space left" in predict("a.mov", write_image(Path("b.png"), RED), status=1).err
    assert len(saved()) == 21 and list(contents()) == ["keypoints.json"]


@pytest.mark.parametrize("room_elsewhere", [False, True])
def test_on_a_full_disk_earlier_results_stay(predict, monkeypatch, room_elsewhere):
    predict(write_image(Path("a.png"), RED))
    before, replace = contents(), Path.replace

    def replace_with_room(draft, path):
        return replace(draft, path) if room_elsewhere and path.is_absolute() else fill_disk()

    monkeypatch.setattr(Path, "replace", replace_with_room)
    printed = predict(write_image(Path("a.png"), RED, (50, 50)), "--overwrite", status=1).err
    assert "keypoints.json could not be written (No space left" in printed and contents() == before
    assert ("Its keypoints are in" in printed) == room_elsewhere
    if room_elsewhere:
        assert len(json.loads(Path(printed.split()[-1]).read_text())) == 2


def test_a_killed_runs_drafts_go_and_a_living_writers_stay(predict):
    Path("out/.other.pose.mp4.draft-x/other.pose.mp4").mkdir(parents=True)
    with written_whole(Path("out/notes.txt")) as draft:
        draft.write_text("words")
        predict(write_image(Path("a.png"), RED))
    assert sorted(contents()) == ["a.pose.jpg", "keypoints.json", "notes.txt"]


def test_a_second_run_into_the_same_folder_is_refused(predict):
    with claimed(Path("out")):
        printed = predict(write_image(Path("a.png"), RED), "--overwrite", status=1).err
    assert "Another run is writing to out" in printed and not contents()
