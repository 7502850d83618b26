import os
import runpy
from pathlib import Path

import pytest

import fairlab
from fairlab._utils.resources import available_devices

STARTUP = Path(__file__).with_name("startup")
runpy.run_path(STARTUP / "sitecustomize.py")
os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(STARTUP), os.environ.get("PYTHONPATH")]))


@pytest.fixture(params=available_devices())
def device(request):
    return request.param


@pytest.fixture(scope="session")
def adult():
    """(table, spec), shared between tests: do not change the table."""
    return fairlab.load_example("adult")


@pytest.fixture(scope="session")
def german():
    return fairlab.load_example("german")
