import pytest

from tests.console.visitor import Visitor


@pytest.fixture
def admin(embedded):
    return Visitor(embedded)
