"""Makes the template for a table whose header names the fields."""

import re
from typing import Any

from chalicelib.errors import Invalid
from chalicelib.imports.tables.formulas import unguard
from chalicelib.imports.tables.table import OPENING_ROWS, Cells, Table
from chalicelib.imports.tables.template import Template

_SPELLINGS = {
    "name": ("name", "fullname", "assetname"),
    "displayName": ("displayname",),
    "type": ("assettype", "type"),
    "status": ("status",),
    "domain": ("domain", "domainname"),
    "domainType": ("domaintype",),
    "community": ("community", "communityname"),
    "tags": ("tags", "tag"),
    "id": ("id", "assetid"),
    "externalSystemId": ("externalsystemid",),
    "externalEntityId": ("externalentityid",),
}
_FIELDS = {spelling: field for field, spellings in _SPELLINGS.items() for spelling in spellings}
_NAMING = {"name", "id", "externalEntityId"}
_RELATION = re.compile(r"(.+:\s*(?:SOURCE|TARGET))\s*(?:>(.+))?", re.IGNORECASE)
_DEFAULT_DOMAIN_TYPE = "Data Asset Domain"

# Field to placeholder.
Columns = dict[str, str]


def fields_named(cells: Cells) -> set[str]:
    return {field for field in map(_field, cells) if field}


def is_attribute_heading(heading: str) -> bool:
    return not (_field(heading) or _RELATION.fullmatch(heading))


def template_from_header(table: Table) -> Template:
    """Takes the header out of the table."""
    _take_header(table)
    fields: Columns = {}
    attributes: dict[str, list[Any]] = {}
    relations: dict[str, Columns] = {}
    for column, heading in enumerate(table.header):
        placeholder = f"${{{column + 1}}}"
        if field := _field(heading):
            _claim(fields, field, placeholder, heading)
        elif relation := _RELATION.fullmatch(heading):
            _claim(relations.setdefault(relation[1], {}), _field(relation[2] or "name") or "", placeholder, heading)
        elif heading:
            attributes.setdefault(heading, []).append({"value": placeholder})
    asset = _asset(fields) | {
        "attributes": attributes or None,
        "relations": {key: [_related(key, columns, fields)] for key, columns in relations.items()} or None,
    }
    return [*_containers(fields), asset]


def _field(heading: str) -> str | None:
    return _FIELDS.get(re.sub(r"[\s_-]", "", heading).casefold())


def _take_header(table: Table) -> None:
    named = [fields_named(cells) for _, cells in table.rows[:OPENING_ROWS]]
    position = next((at for at, fields in enumerate(named) if fields & _NAMING), None)
    if position is None:
        number, cells = table.rows[0]
        raise Invalid(
            f"There is no template, and no header with a Name column: row {number} reads {cells[:6]!r:.300}. "
            "Head the columns Name, Asset Type, Domain and Community, or give a template."
        )
    table.take_header(position)
    table.inner_separators = ",;"
    headed = {column for column, heading in enumerate(table.header) if heading}
    table.check(headed)
    for number, cells in table.rows:
        for column, cell in enumerate(cells):
            if "'" in cell:
                cells[column] = unguard(cell)
            if cell and column not in headed:
                raise Invalid(f"Row {number} has a value in column {column + 1}, which has no heading. Give it one.")
    table.header = list(map(unguard, table.header))


def _claim(columns: Columns, field: str, placeholder: str, heading: str) -> None:
    if field in columns:
        raise Invalid(f"The header has two columns for {heading[:200]!r}. Remove or rename one.")
    columns[field] = placeholder


def _domain(columns: Columns) -> dict[str, Any]:
    for field in ("domain", "community"):
        if field not in columns:
            raise Invalid(f"The header has no {field.title()} column, and a name means nothing without it. Add one.")
    return {"name": columns["domain"], "community": {"name": columns["community"]}}


def _containers(fields: Columns) -> Template:
    if "domain" not in fields:
        return []
    domain = _domain(fields)
    command = {"resourceType": "Domain", "identifier": domain}
    if "domainType" in fields:
        command["type"] = {"name": fields["domainType"]}
    else:
        command |= {"type": {"name": _DEFAULT_DOMAIN_TYPE}, "onCreateOnly": ["type"]}
    return [{"resourceType": "Community", "identifier": domain["community"]}, command]


def _identifier(columns: Columns) -> dict[str, Any]:
    if "externalEntityId" in columns:
        return {key: columns.get(key) for key in ("externalSystemId", "externalEntityId")}
    return {"id": columns["id"]} if "id" in columns else {"name": columns["name"], "domain": _domain(columns)}


def _asset(fields: Columns) -> dict[str, Any]:
    identifier = _identifier(fields)
    asset: dict[str, Any] = {
        "resourceType": "Asset",
        "identifier": identifier,
        "displayName": fields.get("displayName"),
    }
    if "name" not in identifier:
        asset |= {"name": fields.get("name"), "domain": _domain(fields) if "domain" in fields else None}
    asset |= {field: {"name": fields[field]} for field in ("type", "status") if field in fields}
    return asset | ({"tags": [fields["tags"]]} if "tags" in fields else {})


def _related(key: str, columns: Columns, fields: Columns) -> dict[str, Any]:
    """Where its own columns do not say otherwise, the other end is in the row's domain or external system."""
    if not columns.keys() & _NAMING or "" in columns:
        raise Invalid(f"The columns of {key[:200]!r} must be Name, with Domain and Community if those differ.")
    inherited = {field: fields[field] for field in ("domain", "community", "externalSystemId") if field in fields}
    return _identifier(inherited | columns)
