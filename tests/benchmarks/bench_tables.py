"""50,000 rows of CSV and of Excel, from HTTP upload to finished job, beside the same commands as JSON."""

import json
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from tests.benchmarks.report import seconds
from tests.support.client import IMPORT
from tests.support.commands import IN_TABLE, warehouse
from tests.support.processes import served
from tests.support.tables import TEMPLATE, as_csv, as_excel

TABLES = 2000
ROUNDS = 3
ATTRIBUTES = ["Technical Data Type", "Column Position", "Is Nullable"]


def table_of(commands):
    yield ["Name", "Asset Type", "Domain", "Community", "Display Name", "", IN_TABLE, *ATTRIBUTES]
    for command in commands[2:]:
        kind, position, nullable = (command.get("attributes", {}).get(a, [{}])[0].get("value") for a in ATTRIBUTES)
        table = command.get("relations", {}).get(IN_TABLE, [{}])[0].get("name")
        own = [command["identifier"]["name"], command["type"]["name"], "Warehouse", "Data", command["displayName"]]
        yield [*own, None, table, kind, position and int(position), nullable and True]


def template():
    attributes = {name: [{"value": f"${{{column}}}"}] for column, name in enumerate(ATTRIBUTES, 8)}
    return json.dumps([*TEMPLATE[:2], TEMPLATE[2] | {"displayName": "${5}", "attributes": attributes}])


def load(api, file_format, file, form):
    job = api.upload(f"{IMPORT}/{file_format}-job", file, **form)
    assert job["message"] == f"Assets: {TABLES * 25:,} added.", job


def run(report):
    commands = warehouse(TABLES)
    rows, by_template = list(table_of(commands)), {"template": template(), "headerRow": True}
    cases = {
        "JSON": ("json", json.dumps(commands).encode(), {}),
        "CSV with a template": ("csv", as_csv(rows), by_template),
        "CSV by its header": ("csv", as_csv(rows), {}),
        "Excel with a template": ("excel", as_excel(rows), by_template),
    }
    times = {name: [] for name in cases}
    for _ in range(ROUNDS):
        for name, case in cases.items():
            with TemporaryDirectory() as folder, served(Path(folder)) as server:
                times[name].append(seconds(partial(load, server.api, *case)))
    baseline = median(times.pop("JSON"))
    report.figure("first load of 50,000 assets as JSON", baseline, "s")
    for name, taken in times.items():
        report.figure(name, median(taken) / baseline, "x JSON", at_most=2, beside=f"{median(taken):.2f} s")
