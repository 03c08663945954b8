"""The command, its page of the manual and the webcam example, on real estimators."""

import json
import os
import re
from pathlib import Path

import numpy as np
import pytest
import skimage
from PIL import Image

from keras_partcrf.io.images import read_image
from tests.helpers import ROOT, dot_model, dots, python
from tests.io.clips import write_clip

POINTS = np.array([[40.0, 30.0], [75.5, 35.25], [55.0, 62.0]])
BOX = [30, 20, 55, 52]


@pytest.fixture
def found_points(partcrf, saved, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    dot_model().save("m.keras")

    def run(*words):
        partcrf("predict", *words, "--model", "m.keras", "--out", "out", "--overwrite")
        return np.reshape(saved("keypoints"), (-1, 3, 3))[..., :2]

    return run


@pytest.fixture
def astronaut(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in "photo.jpg", "a.jpg", "b.jpg":
        Image.fromarray(skimage.data.astronaut()).save(name)
    write_clip(Path("clip.mp4"), [skimage.data.astronaut()] * 3)


def test_an_images_keypoints_are_in_its_own_pixels(found_points):
    Image.fromarray(dots(POINTS, 120, 90)).save("a.png")
    Image.fromarray(dots(POINTS, 120, 90)).save("unboxed.png")
    np.testing.assert_allclose(found_points("a.png"), [POINTS], atol=0.3)
    Path("boxes.json").write_text(json.dumps([{"file_name": "a.png", "bbox": BOX}] * 2))
    boxed = found_points("a.png", "unboxed.png", "--boxes", "boxes.json")
    np.testing.assert_allclose(boxed, [POINTS] * 2, atol=0.1)


def test_a_quick_movement_keeps_its_size_unless_smoothed(found_points):
    swing = 5 * np.sin(2 * np.pi * 8 * np.arange(15) / 30)
    truth = POINTS + swing[:, None, None] * [1, 0]
    write_clip(Path("a.mov"), [dots(points, 120, 90) for points in truth], "png", fps=30)
    np.testing.assert_allclose(found_points("a.mov"), truth, atol=0.5)
    assert np.ptp(found_points("a.mov", "--smoothing")[5:, 0, 0]) < 8
    Path("boxes.json").write_text(json.dumps([{"frame": x, "bbox": BOX} for x in (1, 3)]))
    np.testing.assert_allclose(
        found_points("a.mov", "--boxes", "boxes.json"), truth[[1, 3]], atol=0.2
    )


def test_the_pages_code_runs(astronaut, capsys):
    page = (ROOT / "docs" / "predicting.md").read_text()
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), names := {})
    assert "2 0.2 [0]" in capsys.readouterr().out and len(names["second_image"]) == 2
    assert np.abs(read_image("drawn.jpg") - read_image("photo.jpg").astype(int)).max() > 150


def test_the_webcam_example_follows_a_person(astronaut):
    printed = python(
        ROOT / "examples" / "webcam.py", "clip.mp4", env=os.environ | {"MPLBACKEND": "agg"}
    )
    assert printed == "Frames: 3. Identities: 1.\n"
