"""A daily plan at 20:00, day by day."""

from datetime import UTC, datetime

from tests.records.contacts import Contacts

NAME_ONLY = [{"a": "name", "b": "name"}]


def evening_of(contacts, day):
    contacts.clock.now = datetime(2022, 3, day, 20, tzinfo=UTC)
    return contacts.sync()


def test_one_way_copies_what_is_new_each_day(contacts):
    contacts.put(direction="aToB", fields=NAME_ONLY)
    contacts.a.add("John", updated="2022-03-05 09:21:37")
    contacts.a.add("Jane", updated="2022-03-05 16:44:26")

    assert evening_of(contacts, 5) == "Records: 2 added."
    first_day = [(1, "John", "2022-03-05 20:00:10"), (2, "Jane", "2022-03-05 20:00:10")]
    assert contacts.b.rows("id, name, updated") == first_day

    assert evening_of(contacts, 6) == "No record changed."

    contacts.a.add("Mary", updated="2022-03-07 19:55:59")
    assert evening_of(contacts, 7) == "Records: 1 added."
    assert contacts.b.rows("id, name, updated") == [*first_day, (3, "Mary", "2022-03-07 20:00:10")]
    assert contacts.links() == [("1", "1"), ("2", "2"), ("3", "3")]


def test_two_way_prefers_the_newer_record(contacts):
    contacts.put(fields=NAME_ONLY, conflicts="newestRecord")
    contacts.a.add("J.", updated="2022-03-04 10:00:00")
    evening_of(contacts, 4)
    contacts.a.edit(1, name="John", updated="2022-03-05 16:21:37")
    contacts.b.edit(1, name="Johny", updated="2022-03-05 18:33:56")

    assert evening_of(contacts, 5) == "Records: 1 updated. Conflicts logged: 1."
    assert contacts.a.rows("name, updated") == [("Johny", "2022-03-05 20:00:10")]
    assert contacts.b.rows("name, updated") == [("Johny", "2022-03-05 18:33:56")]
    assert contacts.conflicts() == [("John", "Johny", "b")]

    assert evening_of(contacts, 6) == "No record changed."


def test_the_whole_flow_works_on_both_homes(home, tables, clock):
    clock.now = datetime.now(UTC)
    contacts = Contacts(home.api, *tables, clock)
    contacts.john(conflicts="b", deletes=True)
    contacts.a.edit(1, name="Jon", city="Kiel")
    contacts.b.edit(1, name="Johny")
    contacts.b.add("Mary")

    job = contacts.run()

    assert contacts.a.rows("name, city") == contacts.b.rows("name, city") == [("Johny", "Kiel"), ("Mary", None)]
    assert contacts.conflicts() == [("Jon", "Johny", "b")]
    assert contacts.links() == [("1", "1"), ("2", "2")]
    assert (job["counts"]["added"], job["counts"]["updated"], len(contacts.changes(job))) == (1, 2, 3)
