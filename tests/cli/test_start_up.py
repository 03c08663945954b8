import subprocess
import sys
from pathlib import Path

import pytest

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
