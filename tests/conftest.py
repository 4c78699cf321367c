import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    folder = os.environ.get("SIGMAVORTEX_DATA")
    if not folder:
        pytest.skip("needs real data: set SIGMAVORTEX_DATA to its folder")
    return Path(folder)
