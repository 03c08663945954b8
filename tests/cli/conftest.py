import json
import sys
import tempfile
from types import SimpleNamespace

import pytest

from tests.cli.squares import SquareEstimator, SquareTracker


@pytest.fixture
def predict(partcrf, tmp_path, tmp_path_factory, monkeypatch):
    """Runs `partcrf predict --out out` in an empty folder, on the estimator of squares."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path_factory.mktemp("temporary")))
    loader = SimpleNamespace(load=lambda model, mirror, scales, runtime: SquareEstimator())
    module = SimpleNamespace(PoseEstimator=loader, Tracker=SquareTracker)
    monkeypatch.setitem(sys.modules, "keras_partcrf.estimator", module)
    return lambda *words, **options: partcrf("predict", *words, "--out", "out", **options)


@pytest.fixture
def saved(tmp_path):
    """Reads the entries of a JSON file of results. Given fields, it gives only their values."""

    def read(*fields, name="keypoints.json"):
        entries = json.loads((tmp_path / "out" / name).read_text())
        if len(fields) == 1:
            return [entry[fields[0]] for entry in entries]
        return [tuple(entry[x] for x in fields) for entry in entries] if fields else entries

    return read
