"""Runs the examples, and the README's code, as a user would."""

import ast
import re
import shlex

import numpy as np
import skimage

from keras_partcrf import PoseEstimator
from tests.helpers import COMMAND, ROOT, python, run

EXAMPLES = ROOT / "examples"
# Roughly where they are in scikit-image's `astronaut`, whose face is 130 pixels tall.
LANDMARKS = {"head_top": (228, 35), "neck": (222, 180)}


def test_plain_keras_is_short_and_runs(figures, tmp_path):
    assert len((EXAMPLES / "plain_keras.py").read_text().splitlines()) < 30
    printed = python(EXAMPLES / "plain_keras.py", figures, tmp_path / "m.keras", 1)
    assert "val_keypoints_box_pck" in printed
    assert len(ast.literal_eval(printed.splitlines()[-1])) == 9


def test_adding_the_crf_finds_the_parts():
    before, after = map(int, re.findall(r"(\d+)%", python(EXAMPLES / "add_crf.py")))
    assert before < 80 and after > 95


def test_smoothing_mends_the_segmentation():
    printed = python(EXAMPLES / "smooth_segmentation.py")
    before, after = map(float, re.findall(r"([\d.]+)%", printed))
    assert after < before / 3


def test_the_readmes_first_command_and_code(tmp_path):
    readme = (ROOT / "README.md").read_text()
    skimage.io.imsave(tmp_path / "photo.jpg", skimage.data.astronaut())
    command = re.search(r"^partcrf (predict .*)", readme, re.MULTILINE)[1]
    done = run(COMMAND, *shlex.split(command, comments=True), cwd=tmp_path)
    assert "Wrote 1 pose" in done.stdout and not done.stderr
    code = re.search(r"```python\n(.*?)```", readme, re.DOTALL)[1]
    assert "left_wrist" in python("-c", code, cwd=tmp_path)


def test_the_shipped_models_find_a_real_person_and_nobody_in_a_texture():
    for name in "base", "fast":
        poses = PoseEstimator.load(name).predict([skimage.data.astronaut(), skimage.data.brick()])
        assert poses.found.tolist() == [True, False]
        for joint, place in LANDMARKS.items():
            assert np.linalg.norm(poses.keypoints[0, poses.joints.index(joint)] - place) < 30


def test_links_between_pages_lead_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for target in re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name}: {target}"
