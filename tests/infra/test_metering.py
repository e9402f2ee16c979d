"""The cost table is counted on the embedded home, so the meter must count what the AWS home really sends."""

from collections import Counter

from chalicelib.ports.rows import Listing, Row, Selection, Swap
from infra.fragment import WORKER
from tests.support.metering import MeteredRows
from tests.support.permissions import acting_as, observing


def test_the_meter_counts_the_requests_that_are_sent(aws):
    counts, sent = Counter(), []
    rows = MeteredRows(aws.ports.rows, counts)
    many = [Row(("p", f"{number:03}"), b"x", "1", Listing(f"{number:03}", ("kind",))) for number in range(110)]

    with acting_as(WORKER), observing(sent.append):
        rows.write_many(many[3:])
        rows.swap_many([[Swap(row.key, None, row) for row in group] for group in (many[:1], many[1:3])])
        rows.get_many([row.key for row in many])
        rows.ranges([("p", "00"), ("q", "")])
        list(rows.find(Selection({0: ["kind"]}, "00")))

    assert counts["dynamodb_requests"] == len(sent) == 5 + 2 + 2 + 2 + 9


def test_write_units_follow_size_indexes_and_transactions(embedded):
    counts = Counter()
    rows = MeteredRows(embedded.ports.rows, counts)

    def units(*written):
        counts.clear()
        rows.swap_many([[Swap(row.key, None, row) for row in written]])
        return counts["write_units"]

    assert units(Row(("a", "="), b"x" * 1500, "1", Listing("a", ("one", "two")))) == 2 + 2
    assert units(Row(("a", "="), b"y", "1", Listing("a", ("one", "two")))) == 2
    assert units(Row(("a", "="), b"y", "1", Listing("a", ("one", "moved")))) == 1 + 1 + 2
    assert units(Row(("b", "="), b"", "1"), Row(("c", "="), b"", "1")) == 4
