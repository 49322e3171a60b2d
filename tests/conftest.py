import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """The folder of public data and reference values, which is not part of the repository."""
    folder = os.environ.get("DENSECAP_SHARED")
    if not folder:
        pytest.skip("DENSECAP_SHARED is not set")
    return Path(folder)
