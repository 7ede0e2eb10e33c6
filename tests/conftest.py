import os
from pathlib import Path

import pytest

from prefect_server import prefect_server  # noqa: F401

os.environ["DO_NOT_TRACK"] = "1"
os.environ["PREFECT_SERVER_ANALYTICS_ENABLED"] = "false"

ROOT = Path(__file__).resolve().parents[1]


@pytest.fixture(scope="session", autouse=True)
def scratch_homes(tmp_path_factory):
    """Keeps the tests out of the developer's own cache folder and Prefect database."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DISCORDANT_WORK_DIR", str(tmp_path_factory.mktemp("work")))
        patch.setenv("PREFECT_HOME", str(tmp_path_factory.mktemp("prefect")))
        patch.delenv("PREFECT_API_URL", raising=False)
        yield


@pytest.fixture(scope="session")
def shared_data():
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public data sets are not beside the checkout, in ../shared/data")
    return folder
