import subprocess
import sys
from pathlib import Path

import pytest
import skimage
from PIL import Image

COMMAND = Path(sys.executable).with_name("partcrf")


def python(*words, **options):
    return subprocess.run([sys.executable, *words], capture_output=True, text=True, **options)


def imported(done):
    return {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}


@pytest.mark.parametrize("start", [[COMMAND], ["-m", "keras_partcrf"]])
def test_help_loads_no_heavy_library(start):
    done = python("-X", "importtime", *start, "--help", check=True)
    assert "predict" in done.stdout and "keras_partcrf.cli" in imported(done)
    assert "numpy" not in imported(done)


def test_a_mistake_prints_one_line_and_no_start_up_noise(tmp_path):
    done = python(COMMAND, "export", "--model", "gone.keras", "--out", tmp_path)
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr == "partcrf: gone.keras: there is no such model file\n"


def test_one_photo_loads_only_what_it_needs(tmp_path):
    Image.fromarray(skimage.data.astronaut()).save(tmp_path / "a.jpg")
    words = "predict", "a.jpg", "--out", "out", "--runtime", "litert"
    done = python("-X", "importtime", COMMAND, *words, cwd=tmp_path)
    assert "Wrote 1 pose" in done.stdout, done.stderr[-2000:]
    heavy = {"tensorflow", "keras", "matplotlib", "av", "scipy", "h5py", "tqdm", "yaml", "pandas"}
    assert not imported(done) & {*heavy, "keras_partcrf.data", "PIL.PdfImagePlugin"}
