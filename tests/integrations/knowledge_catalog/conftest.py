import pytest

from tests.support.google.integration import Gcp
from tests.support.google.server import running_google


@pytest.fixture
def google():
    with running_google() as server:
        yield server


@pytest.fixture
def estate(google):
    return google.estate


@pytest.fixture
def gcp(embedded, google):
    return Gcp(embedded.api, google)
