from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "nervo", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("nervo")


@pytest.fixture(scope="session")
def shared_data():
    """The folder of outside data sets, which is not part of the project."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("needs the outside data sets in ../shared/data")
    return folder
