from tests.support.client import outcome
from tests.support.commands import asset, column, tables


def test_a_simulated_import_reports_its_changes_and_makes_none(api):
    job = api.load([*tables("t"), column("c", "t")], simulation=True)

    assert (job["simulation"], api.changes(job)) == (True, [("added", "c"), ("added", "t")])
    assert (api.summary(job)["RELATION"], api.names()) == ({"added": 1}, [])
    assert "Nonsense" in api.errors(api.load([*tables(), asset("t", "Nonsense")], simulation=True))[0]["errorMessage"]


def test_simulated_batches_accumulate_apart_from_the_real_cycle(api):
    api.sync("db", tables("a", "gone"))
    before = api.get("/v1/syncs/db")

    api.batch("db", tables("a", "new"), simulation=True)
    second = api.batch("db", [column("c", "new")], simulation=True)
    ended = api.finalize("db", simulation=True)

    assert (api.changes(second), api.changes(ended)) == ([("added", "c")], [("removed", "gone")])
    assert (api.names(), api.get("/v1/syncs/db")) == (["a", "gone"], before)
    assert "No batch" in api.finalize("db", simulation=True)["message"]
    assert api.changes(api.sync("db", tables("gone"))) == [("removed", "a")]


def test_a_simulated_hold_shows_its_assets_and_opens_none(embedded):
    api = embedded.api
    api.sync("db", tables("a"))

    job = api.sync("db", [], simulation=True)

    assert (outcome(job), api.holds()) == ("ERROR/FAILURE", [])
    assert [entry["name"] for entry in api.results(f"/v1/holds/{job['id']}/assets")] == ["a"]


def test_a_real_job_voids_the_simulated_batches_before_it(embedded):
    api = embedded.api
    api.batch("db", tables("simulated"), simulation=True)
    assert list(api.results("/v1/syncs")) == []

    for _ in range(2):  # The second leaves the manifest as it was.
        api.sync("db", tables("a"))
        assert "No batch" in api.finalize("db", simulation=True)["message"]
        api.batch("db", tables("simulated"), simulation=True)
