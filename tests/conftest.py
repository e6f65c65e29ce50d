import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def reference():
    """The folder of real likelihoods and peers' values, which is not part of the repository."""
    folder = os.environ.get("LIMITSCAN_REFERENCE")
    if not folder:
        pytest.skip("LIMITSCAN_REFERENCE is not set")
    return Path(folder).resolve()
