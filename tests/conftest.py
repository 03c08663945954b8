import os
from pathlib import Path

import pytest
from hypothesis import settings

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """The folder of public data sets, which are not ours to redistribute."""
    if not os.environ.get("PARTCRF_DATA"):
        pytest.skip("PARTCRF_DATA does not name a folder of the public data sets")
    return Path(os.environ["PARTCRF_DATA"])
