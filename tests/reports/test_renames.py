from tests.support.commands import CONTAINERS, MARK, asset, column

IN_SCHEMA = "00000000-0000-0000-0000-000000007043:SOURCE"
REPRESENTS = "00000000-0000-0000-0000-000000007038"
ORDERS = {"id": "int", "total": "numeric", "placed": "date", "note": "text"}


def schema(name, **tables):
    commands = [*CONTAINERS, asset(name, "Schema")]
    for table, columns in tables.items():
        commands.append(asset(f"{name}>{table}", relations={IN_SCHEMA: [name]}, attributes={"Table Type": name}))
        for position, (own, kind) in enumerate(columns.items()):
            facts = {"Technical Data Type": kind, "Column Position": position + 1}
            commands.append(column(f"{name}>{table}>{own}", f"{name}>{table}", attributes=facts))
    return commands


def renames(api, before, after):
    api.sync("db", before)
    job = api.sync("db", after, **MARK)
    return {(r["fromName"], r["toName"]): r["evidence"] for r in api.results(f"/v1/jobs/{job['id']}/renames")}


def carry(api, old, new, **body):
    return api.post("/v1/renames/carry", {"fromId": api.asset(old)["id"], "toId": api.asset(new)["id"], **body})


def test_a_renamed_column_is_proposed_with_its_evidence(api):
    found = renames(
        api,
        schema("s", orders=ORDERS),
        schema("s", orders={"id": "int", "amount": "numeric", "placed": "date", "note": "text"}),
    )

    assert found == {
        ("s>orders>total", "s>orders>amount"): ["the same Technical Data Type", "the same Column Position"]
    }


def test_renames_are_found_inside_renamed_parents(embedded):
    renamed = {"id": "int", "total": "numeric", "placed": "date", "note": "text", "extra": "int"}
    others = {name: {"k": "int"} for name in "abcd"}

    found = renames(embedded.api, schema("old", orders=ORDERS, **others), schema("new", purchases=renamed, **others))

    assert found == {
        ("old", "new"): ["4 of its 5 children have the same names"],
        ("old>orders", "new>purchases"): ["4 of its 4 children have the same names"],
    }


def test_nothing_is_proposed_for_unlike_or_equally_like_candidates(embedded):
    before = schema("s", gone=ORDERS, t={"a": "int", "b": "text"})
    after = schema("s", copy1=ORDERS, copy2=ORDERS, t={"a": "int", "z": "date"})

    assert renames(embedded.api, before, after) == {}


def test_hand_made_work_is_carried_with_children_and_can_be_undone(api):
    api.sync("db", schema("s", orders=ORDERS))
    steward = {"Business Steward": [{"user": {"id": "00000000-0000-0000-0000-000000900003"}}]}
    api.load(
        [
            asset(
                "s>orders",
                status="Approved",
                tags=["gold"],
                attributes={"Description": "mine", "Note": "old"},
                responsibilities=steward,
            ),
            asset("s>orders>total", "Column", attributes={"Description": "with tax"}),
            asset("Revenue", "Business Term", relations={f"{REPRESENTS}:TARGET": ["s>orders>total"]}),
        ]
    )
    renamed = schema("s", purchases=ORDERS)
    renamed[3]["attributes"] = {}
    api.sync("db", renamed, **MARK)
    api.load([asset("s>purchases", attributes={"Note": "new"})])
    preview = carry(api, "s>orders", "s>purchases", dryRun=True)
    assert api.tags("s>purchases") == []

    done = carry(api, "s>orders", "s>purchases")

    assert done["results"] == preview["results"]
    assert [(pair["carried"], pair["kept"]) for pair in done["results"]] == [
        (["tags", "responsibilities", "Description", "status"], ["Note"]),
        (["Description", "relation to Revenue"], []),
    ]
    assert (api.attributes("s>purchases"), api.statuses()["s>purchases"]) == (
        {"Description": ["mine"], "Note": ["new"]},
        "Approved",
    )
    assert ("Revenue", "s>purchases>total") in api.relations(relationTypeId=REPRESENTS)
    api.wait(api.post(f"/v1/jobs/{done['jobId']}/undo"))
    assert (api.attributes("s>purchases"), len(api.relations(relationTypeId=REPRESENTS))) == ({"Note": ["new"]}, 1)


def test_a_status_that_a_sync_set_is_not_carried(embedded):
    api = embedded.api
    for command in (asset("old"), asset("old", status="Accepted"), asset("new", status="Under Review")):
        api.sync("db", [*CONTAINERS, command], **MARK)

    assert carry(api, "old", "new") == {"jobId": None, "results": []}
