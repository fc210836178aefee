import os

import pytest
from hypothesis import settings

import krein_flows  # noqa: F401  (switches Prefect's usage reporting off)
from s3_server import S3Server

settings.register_profile("krein", derandomize=True, deadline=None, database=None)
settings.load_profile("krein")


@pytest.fixture(scope="session", autouse=True)
def _own_surroundings(tmp_path_factory):
    """No test uses the Prefect server, the Prefect database or the cloud account of its user."""
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith(("PREFECT_API_", "PREFECT_PROFILE", "AWS_")):
                patch.delenv(name)
        patch.setenv("PREFECT_HOME", str(tmp_path_factory.mktemp("prefect")))
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        yield


@pytest.fixture(scope="module")
def s3(tmp_path_factory):
    with S3Server(tmp_path_factory.mktemp("s3")) as server, pytest.MonkeyPatch.context() as patch:
        for name, value in server.environment.items():
            patch.setenv(name, value)
        yield server
