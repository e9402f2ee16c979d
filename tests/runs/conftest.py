import pytest

from tests.support.fake_source import new_source
from tests.support.integrations import put


@pytest.fixture(autouse=True)
def source():
    return new_source(sales={"orders": {"id": "int!"}, "refunds": {}}, hr={"people": {}})


@pytest.fixture
def shop(embedded):
    """A client of an embedded home that has the integration `shop`."""
    put(embedded.api)
    return embedded.api
