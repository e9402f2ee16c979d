"""Tables as CSV and as workbooks, and a template for them."""

import csv
import io
import json

from tests.support.commands import IN_TABLE

HEADER = ["Name", "Asset Type", "Domain", "Community", "Description", "Tags", IN_TABLE]
_DOMAIN = {"name": "${3}", "community": {"name": "${4}"}}
TEMPLATE = [
    {"resourceType": "Community", "identifier": {"name": "${4}"}},
    {"resourceType": "Domain", "identifier": _DOMAIN, "type": {"name": "Physical Data Dictionary"}},
    {
        "resourceType": "Asset",
        "identifier": {"name": "${1}", "domain": _DOMAIN},
        "type": {"name": "${2}"},
        "attributes": {"Description": [{"value": "${5}"}]},
        "tags": ["${6}"],
        "relations": {IN_TABLE: [{"name": "${7}", "domain": _DOMAIN}]},
    },
]
WITH_TEMPLATE = {"template": json.dumps(TEMPLATE), "headerRow": True}


def row(name, type="Table", description="", tags="", table=""):
    return [name, type, "Warehouse", "Data", description, tags, table]


def as_csv(rows, separator=";", encoding="utf-8", **dialect):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, **{"lineterminator": "\n", **dialect}).writerows(rows)
    return text.getvalue().encode(encoding)


def as_excel(rows, prepare=None):
    """`prepare` may change the workbook before it is saved."""
    from openpyxl import Workbook

    workbook = Workbook(write_only=prepare is None)
    sheet = workbook.active or workbook.create_sheet()
    for cells in rows:
        sheet.append(cells)
    if prepare:
        prepare(workbook)
    workbook.save(file := io.BytesIO())
    return file.getvalue()
