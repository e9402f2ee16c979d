"""The tests here share one deployed stack, so each uses names and synchronization ids of its own."""

from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def stack(tmp_path_factory):
    from tests.support.ministack import deployed_stack

    with deployed_stack(tmp_path_factory.mktemp("stack")) as deployed:
        yield deployed


def pytest_itemcollected(item):
    # With --dist loadgroup, one worker runs them all and the stack is built once.
    if item.path.is_relative_to(Path(__file__).parent):
        item.add_marker(pytest.mark.xdist_group("stack"))
