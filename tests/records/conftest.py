import pytest

from tests.records.contacts import Clock, Contacts, Table
from tests.support.databases import sqlite_database
from tests.support.homes import embedded_home


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def tables(tmp_path, clock):
    return [Table(sqlite_database(tmp_path / f"{name}.db"), clock) for name in "ab"]


@pytest.fixture
def timed_home(tmp_path, clock):
    with embedded_home(tmp_path / "store", clock) as home:
        yield home


@pytest.fixture
def contacts(timed_home, tables, clock):
    return Contacts(timed_home.api, *tables, clock)
