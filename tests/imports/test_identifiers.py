"""External identifiers, mappings and complex relations."""

import pytest

from tests.support.client import outcome
from tests.support.commands import COMMUNITY, CONTAINERS, DOMAIN, IN_TABLE, asset, ref, tables

SOURCE, TARGET, SPECIFICATION = (f"00000000-0000-0000-0000-00000000{n}" for n in (7088, 7089, 7090))
GIVEN_ID = "11111111-2222-4333-8444-555555555555"
ARCHIVE = {"name": "Archive", "community": COMMUNITY}
FIELDS = [*CONTAINERS, *(asset(name, "Column") for name in "abc"), asset("spec", "Mapping Specification")]


@pytest.fixture
def local(embedded):
    return embedded.api


def pair(entity, system="erp"):
    return {"externalSystemId": system, "externalEntityId": entity}


def external(entity, name, type="Table", domain=DOMAIN, **fields):
    return asset(name, type, **fields) | {"identifier": pair(entity), "name": name, "domain": domain}


def mapping(identifier, **fields):
    return {"resourceType": "Mapping", "identifier": identifier, **fields}


def mapped(api):
    found = api.results("/rest/2.0/mappings")
    return {(m["externalSystemId"], m["externalEntityId"]): m["mappedResource"]["name"] for m in found}


def field_mapping(identifier, legs, **fields):
    relations = {leg: [ref(name) for name in names] for leg, names in legs.items()}
    kind = {"name": "Field Mapping"}
    command = {"resourceType": "Complex Relation", "identifier": identifier, "complexRelationType": kind}
    return command | {"relations": relations, **fields}


def legs_in(api, **filters):
    found = api.results("/rest/2.0/complexRelations", **filters)
    return sorted(sorted((leg["role"], leg["asset"]["name"]) for leg in held["legs"]) for held in found)


def test_the_same_pair_renames_and_moves_in_place(api):
    column = external("2", "id", "Column") | {"relations": {IN_TABLE: [pair("1")]}}
    api.sync("s", [*CONTAINERS, column, external("1", "orders")])
    before = api.asset("orders")
    archive = {"resourceType": "Domain", "identifier": ARCHIVE, "type": {"name": "Glossary"}}
    job = api.sync("s", [archive, column, external("1", "sales", domain=ARCHIVE)])

    after = api.asset("sales")
    assert api.changes(job) == [("updated", "sales")]
    assert (after["id"], after["displayName"], after["domain"]["name"]) == (before["id"], "orders", "Archive")
    assert api.relations() == [("id", "sales")]
    assert mapped(api) == {("erp", "1"): "sales", ("erp", "2"): "id"}


def test_a_name_that_was_given_up_can_be_taken_by_a_new_asset(local):
    local.load([*CONTAINERS, external("1", "a")])
    local.load([external("1", "b"), external("2", "a")])

    assert mapped(local) == {("erp", "1"): "b", ("erp", "2"): "a"}


@pytest.mark.parametrize("names", [("b", "c"), ("b", "a")], ids=["chain", "swap"])
def test_renames_in_one_file_work_in_any_order(local, names):
    local.sync("s", [*CONTAINERS, external("1", "a"), external("2", "b")])
    job = local.sync("s", [external("1", names[0]), external("2", names[1])])

    assert outcome(job) == "COMPLETED/SUCCESS", job["message"]
    assert mapped(local) == {("erp", "1"): names[0], ("erp", "2"): names[1]}
    assert local.load([asset(name, None) for name in names])["message"] == "No asset changed."


def test_an_unknown_pair_adopts_the_asset_of_that_name_but_not_one_with_another_pair(local):
    local.load(tables("a"))
    local.load([external("1", "a")])
    job = local.load([external("2", "a")])

    assert "belongs to the asset with external id '1'" in job["message"]
    assert mapped(local) == {("erp", "1"): "a"}


def test_removing_an_asset_removes_its_mapping_and_frees_the_pair(local):
    local.sync("s", [*CONTAINERS, external("1", "a"), external("2", "b")])
    local.sync("s", [external("2", "b")])
    assert mapped(local) == {("erp", "2"): "b"}

    local.sync("s", [external("1", "c"), external("2", "b")])
    assert mapped(local) == {("erp", "1"): "c", ("erp", "2"): "b"}


def test_a_given_id_creates_and_then_renames(local):
    command = asset("a") | {"identifier": {"id": GIVEN_ID.upper()}, "name": "a", "domain": DOMAIN}
    local.load([*CONTAINERS, command])
    local.load([command | {"name": "b"}])

    assert {name: found["id"] for name, found in local.assets().items()} == {"b": GIVEN_ID}


def test_containers_are_renamed_by_their_pairs(local):
    community = {"resourceType": "Community", "identifier": pair("c"), "name": "C"}
    domain = {"resourceType": "Domain", "identifier": pair("d"), "name": "D", "community": pair("c")}
    local.load([external("1", "a", domain=pair("d")), domain | {"type": {"name": "Glossary"}}, community])
    local.load([community | {"name": "C2"}, domain | {"name": "D2"}])

    assert mapped(local) == {("erp", "c"): "C2", ("erp", "d"): "D2", ("erp", "1"): "a"}
    assert local.asset("a")["domain"]["name"] == "D2"


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (asset("a") | {"name": "b"}, "cannot rename or move"),
        (asset("a") | {"identifier": ref("a") | pair("1")}, "exactly one of"),
        (asset("a") | {"identifier": {"name": "a"}}, "exactly one of"),
        (asset("a") | {"identifier": {"externalSystemId": "erp"}}, "exactly one of"),
        (asset("a") | {"identifier": {"id": "7"}}, "not a UUID"),
        (asset("a") | {"identifier": pair("9")}, "give its name and its place"),
        (mapping(pair("9")), "needs an externalSystemId"),
        (mapping(pair("9"), asset=ref("nothing")), "There is no asset 'nothing'"),
        (mapping(pair("9"), asset=ref("a"), domain=DOMAIN), "names one of"),
        (mapping(pair("9"), asset=ref("a"), lastSyncDate="today"), "milliseconds"),
        (mapping({"id": GIVEN_ID}, description="x"), "no mapping with id"),
    ],
)
def test_a_bad_identifier_is_explained(local, command, message):
    assert message in local.load([*tables("a", "z"), command])["message"]


def test_a_mapping_can_point_at_any_kind_of_resource(local):
    local.load(tables("a", "b"))
    local.load(
        [
            mapping(pair("1"), asset=ref("a"), extEntityUrl="https://erp.example/1", lastSyncDate="1700000000000"),
            mapping(pair("2"), dgcId=local.asset("b")["id"]),
            mapping(pair("3"), domain=DOMAIN),
            mapping({"community": COMMUNITY}, **pair("4")),
            mapping(pair("1", "crm"), asset=ref("a")),
        ]
    )

    assert sorted(mapped(local).values()) == ["Data", "Warehouse", "a", "a", "b"]
    first = local.get("/rest/2.0/mappings/externalSystem/erp/externalEntity/1")
    assert (first["externalEntityUrl"], first["lastSyncDate"]) == ("https://erp.example/1", 1_700_000_000_000)


def test_a_mapping_is_changed_by_its_id_its_pair_or_its_resource(local):
    local.load([*tables("a", "b"), mapping(pair("1"), asset=ref("a"))])
    (held,) = local.results("/rest/2.0/mappings")
    local.load([mapping({"id": held["id"]}, description="by id")])
    local.load([mapping(pair("1"), asset=ref("b"))])
    local.load([mapping({"asset": ref("b")}, externalEntityId="2")])

    assert mapped(local) == {("erp", "2"): "b"}
    assert [found["description"] for found in local.results("/rest/2.0/mappings")] == ["by id"]


def test_a_skipped_command_follows_its_pair_to_another_asset(local):
    command = {"resourceType": "Asset", "identifier": pair("1"), "tags": ["synced"]}
    local.load([*tables("a", "b"), mapping(pair("1"), asset=ref("a"))])
    for _ in range(2):
        local.sync("s", [command], finalizationStrategy="IGNORE")
    local.load([mapping(pair("1"), asset=ref("b"))])
    local.sync("s", [command], finalizationStrategy="IGNORE")

    assert local.tags("b") == ["synced"]


def test_a_complex_relation_is_made_once_and_its_legs_are_replaced(api):
    legs = {SOURCE: ["a", "b"], TARGET: ["c"], SPECIFICATION: ["spec"]}
    command = field_mapping(pair("m"), legs, attributes={"Description": [{"value": "a + b"}]})
    api.load([command, *FIELDS])
    assert api.summary(api.load([command])) == {}

    api.load([field_mapping(pair("m"), {"Field Mapping/source//Data Element": ["b"]})])

    assert legs_in(api) == [[("mapping specification", "spec"), ("source", "b"), ("target", "c")]]
    assert legs_in(api, assetId=api.asset("a")["id"]) == []
    (held,) = api.results("/rest/2.0/complexRelations", assetId=api.asset("b")["id"])
    assert [attribute["value"] for attribute in held["attributes"]] == ["a + b"]
    assert api.get("/rest/2.0/relations")["results"] == []


def test_a_complex_relation_is_found_by_its_legs(local):
    by_legs = {"relations": {SPECIFICATION: [ref("spec")]}}
    local.load([*FIELDS, field_mapping(by_legs, {SOURCE: ["a"], TARGET: ["b"]})])
    local.load([field_mapping(by_legs, {TARGET: ["c"]})], relationsAction="ADD_OR_IGNORE")
    assert legs_in(local) == [[("mapping specification", "spec"), ("source", "a"), ("target", "b"), ("target", "c")]]

    local.load([field_mapping(pair("other"), {SOURCE: ["c"], TARGET: ["a"], SPECIFICATION: ["spec"]})])
    assert "match 2 complex relations" in local.load([field_mapping(by_legs, {TARGET: ["a"]})])["message"]


@pytest.mark.parametrize(
    ("legs", "message"),
    [
        ({SOURCE: ["a"]}, "The leg 'target' takes 1"),
        ({SOURCE: ["spec"], TARGET: ["a"]}, "takes assets of type Data Element"),
        ({GIVEN_ID: ["a"]}, "No complex relation type has the leg"),
    ],
)
def test_a_failed_complex_relation_leaves_nothing(local, legs, message):
    job = local.load([*FIELDS, field_mapping(pair("m"), legs)], continueOnError=True)

    assert message in local.errors(job)[0]["errorMessage"]
    assert (legs_in(local), mapped(local), len(local.names())) == ([], {}, 4)
