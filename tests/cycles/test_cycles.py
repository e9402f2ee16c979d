from tests.support.client import outcome, sync_path
from tests.support.commands import CONTAINERS, HAS_COLUMNS, MARK, asset, column, tables


def test_a_cycle_removes_what_vanished_with_its_relations(api):
    api.batch("db", [*tables("a", "b"), column("a.x", "a")])
    api.batch("db", [column("b.x", "b")])
    api.finalize("db")

    api.batch("db", [*tables("a"), column("a.x", "a")])
    ended = api.finalize("db")

    assert outcome(ended) == "COMPLETED/SUCCESS"
    assert api.names() == ["a", "a.x"]
    assert api.relations() == [("a.x", "a")]
    assert api.changes(ended) == [("removed", "b"), ("removed", "b.x")]
    assert api.summary(ended) == {"ASSET": {"removed": 2}, "RELATION": {"removed": 1}}
    assert len(api.get("/rest/2.0/domains", name="Warehouse")["results"]) == 1


def test_a_marked_asset_is_reported_once_and_returns_with_its_first_status(api):
    api.sync("db", [*tables("a"), asset("b", status="Accepted")])
    before = api.asset("b")["id"]

    assert api.changes(api.sync("db", tables("a"), **MARK)) == [("missing", "b")]
    assert api.changes(api.sync("db", tables("a"), **MARK)) == []
    assert api.statuses()["b"] == "Missing from source"

    assert api.changes(api.sync("db", tables("a", "b"), **MARK)) == [("restored", "b")]
    assert (api.asset("b")["id"], api.statuses()["b"]) == (before, "Candidate")


def test_a_returning_asset_can_have_its_earlier_status_but_a_given_one_wins(api):
    api.sync("db", [*tables("a"), *(asset(name, status="Accepted") for name in ("earlier", "given", "by hand"))])
    api.sync("db", tables("a"), **MARK)
    api.load([asset("by hand", status="Obsolete")])

    api.sync("db", [*tables("a", "earlier", "by hand"), asset("given", status="Approved")], restoreStatus="PREVIOUS")

    assert api.statuses() == {"a": "Candidate", "earlier": "Accepted", "given": "Approved", "by hand": "Obsolete"}


def test_restore_status_may_be_given_when_marking(embedded):
    api = embedded.api
    api.sync("db", [*tables("a"), asset("b", status="Accepted")])
    api.sync("db", tables("a"), restoreStatus="PREVIOUS", **MARK)

    api.batch("db", tables("b"))

    assert api.statuses()["b"] == "Accepted"


def test_ignored_assets_stay_tracked(api):
    api.sync("db", tables("a", "b"))

    ignored = api.sync("db", tables("a"), finalizationStrategy="IGNORE")
    assert (api.names(), "1 asset not seen" in ignored["message"]) == (["a", "b"], True)

    api.sync("db", tables("a"))
    assert api.names() == ["a"]


def test_ids_are_independent_and_a_shared_asset_goes_with_its_last_owner(api):
    api.load(tables("by hand"))
    api.sync("one", tables("a", "shared"))
    api.sync("two", tables("b", "shared"))

    api.sync("one", tables("a"))
    assert api.names() == ["a", "b", "by hand", "shared"]

    api.sync("two", tables("b"))
    assert api.names() == ["a", "b", "by hand"]


def test_a_finalization_sent_without_polling_waits_for_its_batches(api):
    api.sync("db", tables("a", "b", "c", "gone"))

    for name in "abc":
        api.batch("db", tables(name), wait=False)
    ended = api.finalize("db")

    assert api.changes(ended) == [("removed", "gone")]


def test_deleting_an_id_keeps_its_assets_and_stops_tracking_them(api):
    sync_id = "a/b c%2F 订单"
    exists = sync_path(sync_id).replace("/synchronize/", "/synchronize/exists/")
    api.sync(sync_id, tables("a", "b", "shared"))
    api.sync("other", tables("c", "shared"))
    assert api.get(exists) is True
    assert [entry["synchronizationId"] for entry in api.results("/rest/2.0/import/synchronize")] == [sync_id, "other"]

    api.call("DELETE", sync_path(sync_id))
    assert api.get(exists) is False

    api.sync(sync_id, tables("a"))
    api.sync("other", tables("c"))
    assert api.names() == ["a", "b", "c"]


def test_evicting_keeps_tracking(api):
    api.sync("db", tables("a", "b"))

    api.call("DELETE", sync_path("db") + "/evict")

    assert api.changes(api.sync("db", tables("a"))) == [("removed", "b")]


def test_the_next_cycle_repairs_what_others_changed_and_leaves_the_rest(api):
    commands = [
        *CONTAINERS,
        asset("t", attributes={"Table Type": "BASE"}, relations={HAS_COLUMNS: ["c"]}),
        asset("c", "Column"),
    ]
    api.sync("db", commands)
    api.load(
        [asset("t", attributes={"Table Type": "edited", "Description": "mine"}, tags=["gold"]), column("stray", "t")]
    )

    repaired = api.sync("db", commands)

    assert api.changes(repaired) == [("updated", "t")]
    assert api.attributes("t") == {"Table Type": ["BASE"], "Description": ["mine"]}
    assert (api.tags("t"), api.relations()) == (["gold"], [("c", "t")])


def test_an_abandoned_cycle_takes_nothing_and_counts_for_nothing(api):
    api.sync("db", tables("a", "b", "c"))
    api.batch("db", tables("a"))

    api.wait(api.call("DELETE", "/v1/syncs/db/cycle"))
    assert api.names() == ["a", "b", "c"]

    api.sync("db", tables("b"))
    assert api.names() == ["b"]
    cycles = api.get("/v1/syncs/db")["cycles"]
    assert [(cycle["outcome"], cycle["counts"]) for cycle in cycles] == [
        ("complete", {"removed": 2}),
        ("incomplete", {}),
        ("complete", {"added": 3}),
    ]


def test_keep_counts_an_asset_and_its_descendants_as_seen(embedded):
    api = embedded.api
    api.sync("db", [*tables("a", "b"), column("a.x", "a"), column("b.x", "b")])

    api.sync("db", [{"resourceType": "Keep", "identifier": asset("a")["identifier"]}])

    assert api.names() == ["a", "a.x"]


def test_a_known_command_is_applied_after_an_earlier_one_changed_its_asset(embedded):
    first, last = (asset("t", attributes={"Description": text}) for text in "AB")
    embedded.api.sync("db", [*CONTAINERS, last])

    embedded.api.batch("db", [first, asset("between"), last])

    assert embedded.api.attributes("t") == {"Description": ["B"]}


def test_a_known_command_is_applied_once_what_it_refers_to_is_renamed(embedded):
    api, commands = embedded.api, [*tables("t"), column("c", "t")]
    api.sync("db", commands)
    api.load([{"resourceType": "Asset", "identifier": {"id": api.asset("t")["id"]}, "name": "renamed"}])

    api.batch("db", commands)

    assert api.relations() == [("c", "t")]
