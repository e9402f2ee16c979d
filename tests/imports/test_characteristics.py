"""Relation keys, the two actions, typed values and responsibilities."""

import json

import pytest

from chalicelib.catalog.resources import AttributeType
from chalicelib.catalog.values import as_given, typed_value
from chalicelib.errors import Invalid
from tests.support.commands import CONTAINERS, HAS_COLUMNS, PART_OF, asset, column, tables

OBSOLETE = "00000000-0000-0000-0000-000000005011"
USER = {"user": {"id": "00000000-0000-0000-0000-000000900003"}}
GROUP = {"userGroup": {"id": "00000000-0000-0000-0000-000001000003"}}
JANUARY_31 = 1_801_353_600_000


def kind(name, **fields):
    return AttributeType(id="x", name="X", kind=name, **fields)


LIST, WHOLE = kind("MULTI_VALUE_LIST", allowed_values=("a", "b", "c,d")), kind("NUMERIC", is_integer=True)


def test_every_form_of_relation_key_means_the_same(embedded):
    keys = [
        f"{PART_OF}:TARGET",
        PART_OF,
        "Column:is part of:contains:Table:TARGET",
        "PUBLIC_ID:ColumnIsPartOfTable:TARGET",
        "Column/is part of/contains/Table:TARGET",
        "column is part of table: target",
    ]
    embedded.api.load([*tables("t"), *(asset(key, "Column", relations={key: ["t"]}) for key in keys)])

    assert embedded.api.relations(relationTypeId=PART_OF) == sorted((key, "t") for key in keys)


def test_a_key_with_the_wrong_direction_is_explained(embedded):
    job = embedded.api.load([*tables("t"), asset("c", "Column", relations={HAS_COLUMNS: ["t"]})])

    assert "The direction in a relation key is the role of the listed assets" in job["message"]


@pytest.mark.parametrize(
    ("action", "columns", "notes", "size"), [("REPLACE", "b", ["new"], 2), ("ADD_OR_IGNORE", "ab", ["old", "new"], 1)]
)
def test_the_actions_replace_or_only_add(embedded, action, columns, notes, size):
    api, kept = embedded.api, {"Description": "kept"}
    api.load([*CONTAINERS, asset("t", attributes={"Note": "old", "Size": 1, **kept}), column("a", "t")])
    change = asset("t", attributes={"Note": "new", "Size": 2}, relations={HAS_COLUMNS: ["b"]})
    api.load([asset("b", "Column"), change], relationsAction=action, attributesAction=action)

    assert api.relations() == [(name, "t") for name in columns]
    assert api.attributes("t") == {"Note": notes, "Size": [size], "Description": ["kept"]}


def test_an_empty_list_clears(embedded):
    api = embedded.api
    full = asset("t", attributes={"Note": "x"}, tags=["y"], responsibilities={"Owner": [USER]})
    api.load([*CONTAINERS, full, column("a", "t")])
    api.load(
        [asset("t", attributes={"Note": []}, relations={HAS_COLUMNS: []}, tags=[], responsibilities={"Owner": []})]
    )

    assert (api.attributes("t"), api.tags("t"), api.relations()) == ({}, [], [])
    assert api.get("/rest/2.0/responsibilities")["total"] == 0


@pytest.mark.parametrize(
    ("entry", "given", "stored"),
    [
        (kind("STRING"), 7, "7"),
        (kind("BOOLEAN"), " TRUE", True),
        (kind("BOOLEAN"), 0, False),
        (kind("NUMERIC"), "-1.5e3", -1500),
        (WHOLE, "12.0", 12),
        (WHOLE, "-9007199254740993", -9_007_199_254_740_993),
        (kind("DATE"), "2027-01-31", JANUARY_31),
        (kind("DATE"), "2027-01-31T01:00:00.001+01:00", JANUARY_31 + 1),
        (kind("DATE"), "31.01.2027", JANUARY_31),
        (kind("DATE"), "31 Jan 2027", JANUARY_31),
        (kind("DATE"), JANUARY_31, JANUARY_31),
        (kind("DATE"), "1970-01-01T00:00:01", 1000),
        (LIST, ["B", "a", "b"], ("b", "a")),
        (LIST, ["a; b", "c,d"], ("a", "b", "c,d")),
    ],
)
def test_a_value_is_stored_in_its_type_and_can_be_given_again(entry, given, stored):
    again = as_given(entry, stored)

    assert typed_value(entry, given) == stored
    assert typed_value(entry, again if entry is LIST else again[0]) == stored


@pytest.mark.parametrize(
    ("entry", "given"),
    [
        (kind("BOOLEAN"), "maybe"),
        (kind("NUMERIC"), "1,5"),
        (kind("NUMERIC"), "NaN"),
        (WHOLE, "1.5"),
        (WHOLE, "2.000"),
        (kind("DATE"), "01/02/2027"),
        (kind("DATE"), "46418"),
        (kind("DATE"), "8640000000000000000"),
        (LIST, ["e"]),
    ],
)
def test_a_value_that_is_wrong_or_ambiguous_is_refused(entry, given):
    with pytest.raises(Invalid, match="Attribute 'X' takes"):
        typed_value(entry, given)


def test_too_many_values_are_refused(embedded):
    job = embedded.api.load([*CONTAINERS, asset("t", attributes={"Size": [1, 2]})])

    assert "'Size' takes at most 1, and 2 values were given" in job["message"]


def test_responsibilities_are_replaced_role_by_role_and_inherited(api):
    community = CONTAINERS[0] | {"responsibilities": {"Owner": [USER, GROUP], "Reviewer": [USER]}}
    api.load([community, CONTAINERS[1], asset("t", responsibilities={"Business Steward": [GROUP]})])
    api.load([CONTAINERS[0] | {"responsibilities": {"Owner": [GROUP]}}])

    def held(**filters):
        found = api.results("/rest/2.0/responsibilities", **filters)
        return sorted((one["baseResource"]["name"], one["role"]["name"], one["owner"]["resourceType"]) for one in found)

    every = [("Data", "Owner", "UserGroup"), ("Data", "Reviewer", "User"), ("t", "Business Steward", "UserGroup")]
    table = api.asset("t")["id"]
    assert held() == held(resourceIds=table) == every
    assert held(resourceIds=table, includeInherited=False) == every[2:]
    assert (
        held(ownerIds=USER["user"]["id"]) == held(roleIds=api.get("/rest/2.0/roles/name/Reviewer")["id"]) == every[1:2]
    )


def test_the_older_finalization_parameters_name_the_status(embedded):
    api = embedded.api
    api.sync("s", tables("a", "b"))
    api.batch("s", tables("a"))
    api.finalize("s", finalizationStrategy="CHANGE_STATUS", finalizationParameters=json.dumps({"STATUS_ID": OBSOLETE}))

    assert api.statuses() == {"a": "Candidate", "b": "Obsolete"}
