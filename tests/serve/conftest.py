import pytest
from conftest import COMMAND
from serve.load import Service


@pytest.fixture(scope="package")
def service(cache):
    """It has room for six jobs."""
    options = ("--jobs=2", "--queue=4", "--max-body=4", "--timing-budget=0.05")
    with Service(COMMAND, *options, env={"WARPJUDGE_CACHE": str(cache)}) as running:
        yield running
