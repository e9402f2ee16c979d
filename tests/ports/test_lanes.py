import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from chalicelib.ports.embedded.lanes import Lane


def test_a_lane_runs_as_many_calls_at_once_as_it_is_wide():
    lane, meeting, inside = Lane(2), threading.Barrier(2, timeout=30), threading.BoundedSemaphore(2)

    def call(number):
        assert inside.acquire(blocking=False)
        meeting.wait()
        inside.release()
        return number

    with ThreadPoolExecutor(6) as callers:
        assert list(callers.map(lambda number: lane.run(lambda: call(number)), range(6))) == list(range(6))


def test_an_error_reaches_the_caller_and_frees_the_lane():
    lane = Lane(1)

    with pytest.raises(ZeroDivisionError):
        lane.run(lambda: 1 / 0)

    assert lane.run(lambda: "next") == "next"
