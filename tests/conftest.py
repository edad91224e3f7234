from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "nervo", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("nervo")


@pytest.fixture(scope="session", autouse=True)
def _private_code_cache(tmp_path_factory):
    """Keep compiled code out of the user's own cache, in subprocesses too."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("NERVO_CACHE_DIR", str(tmp_path_factory.mktemp("code")))
        yield


@pytest.fixture(scope="session")
def shared_data():
    """The folder of outside data sets, which is not part of the project."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("needs the outside data sets in ../shared/data")
    return folder
