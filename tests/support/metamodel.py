"""An entry of every kind as another instance would list it, and commands that use them all."""


def uuid(number):
    return f"aaaaaaaa-0000-4000-8000-{number:012}"


def _entry(number, resource_type, name, **fields):
    return {"resourceType": resource_type, "id": uuid(number), "name": name, **fields}


def _to(number):
    return {"id": uuid(number)}


def _leg(number, role):
    return {"relationTypeId": uuid(number), "role": role, "assetType": _to(2), "minimumOccurrences": 1}


OWN_TYPES = [
    _entry(1, "Status", "Draft"),
    _entry(2, "AssetType", "Report", statuses=[_to(1)]),
    _entry(3, "AssetType", "Dashboard", parent=_to(2), symbolData={"color": "#FF0000"}),
    _entry(4, "DomainType", "Report Catalog"),
    _entry(5, "DateAttributeType", "Due"),
    _entry(6, "MultiValueListAttributeType", "Type", allowedValues=["daily", "weekly"]),
    _entry(7, "RelationType", None, sourceType=_to(2), role="feeds", coRole="is fed by", targetType=_to(2)),
    _entry(8, "ComplexRelationType", "Handover", legTypes=[_leg(81, "from"), _leg(82, "to")]),
    _entry(9, "Role", "Author"),
    _entry(10, "User", None, userName="kim", emailAddress="kim@example.com"),
    _entry(11, "UserGroup", "Analysts"),
]

_DOMAIN = {"name": "Reports", "community": {"name": "Reporting"}}
_SALES, _BOARD = {"name": "=Sales()", "domain": _DOMAIN}, {"externalSystemId": "bi", "externalEntityId": "7"}
USING_OWN_TYPES = [
    {"resourceType": "Community", "identifier": {"name": "Reporting"}, "parent": {"name": "Data Governance Council"}},
    {
        "resourceType": "Domain",
        "identifier": _DOMAIN,
        "type": _to(4),
        "description": "For the board",
        "responsibilities": {uuid(9): [{"user": _to(10)}, {"userGroup": _to(11)}]},
    },
    {
        "resourceType": "Asset",
        "identifier": _SALES,
        "type": _to(2),
        "tags": ["a,b", "c|d", "-é"],
        "attributes": {
            uuid(5): [{"value": "1971-02-03T04:05:06"}],
            uuid(6): [{"values": ["weekly", "daily"]}],
            "Note": [{"value": "@one;+two"}, {"value": "'=three\nlines"}],
            "Size": [{"value": -5}],
            "Is Nullable": [{"value": False}],
        },
        "relations": {f"{uuid(7)}:TARGET": [_BOARD, _SALES]},
    },
    {"resourceType": "Asset", "identifier": _BOARD, "name": "Board", "domain": _DOMAIN, "type": _to(3)},
    {
        "resourceType": "Complex Relation",
        "identifier": {"externalSystemId": "bi", "externalEntityId": "8"},
        "complexRelationType": _to(8),
        "relations": {uuid(81): [_SALES], uuid(82): [_BOARD]},
        "attributes": {"Note": [{"value": "Monthly"}]},
    },
]
