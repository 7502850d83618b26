import pytest

import fairlab
from fairlab._utils.resources import available_devices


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
