import os
import sys
from pathlib import Path

import pytest
from hypothesis import settings

from examples.stick_figures import write_set
from keras_partcrf.cli import main

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup():
    """Before the fixtures too, so that no weights depend on which tests ran earlier."""
    if keras := sys.modules.get("keras"):
        keras.utils.set_random_seed(0)


@pytest.fixture(scope="session")
def real_data():
    """The folder of public data sets, which are not ours to redistribute."""
    if not os.environ.get("PARTCRF_DATA"):
        pytest.skip("PARTCRF_DATA does not name a folder of the public data sets")
    return Path(os.environ["PARTCRF_DATA"])


@pytest.fixture(scope="session")
def figures(tmp_path_factory):
    """The folder of a small set of stick figures."""
    return write_set(tmp_path_factory.mktemp("figures"), count=120, side=64)


@pytest.fixture
def partcrf(capsys):
    """Runs the command in this process, checks its exit status and returns what it printed."""

    def run(*words, status=0):
        capsys.readouterr()
        assert main(list(map(str, words))) == status, capsys.readouterr().err
        return capsys.readouterr()

    return run
