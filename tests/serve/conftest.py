import pytest
from conftest import COMMAND
from serve.load import Service


@pytest.fixture(scope="package")
def service(cache):
    """It has room for six jobs, and no compiler."""
    options = ("--jobs=2", "--queue=4", "--max-body=4", "--timing-budget=0.05")
    env = {"WARPJUDGE_CACHE": str(cache), "CXX": "no-such-compiler"}
    with Service(COMMAND, *options, env=env) as running:
        yield running
