"""The console's pages at 500,000 assets, over HTTP, beside the cheapest call that the server has."""

import requests

from tests.benchmarks.large_store import ASSETS, large_store
from tests.benchmarks.report import seconds
from tests.support.commands import MISSING
from tests.support.environment import ADMIN_KEY
from tests.support.processes import served

ROUNDS = 7
TARGET_MILLIS = 200
DATA_ASSET = "00000000-0000-0000-0000-000000031002"


def pages(api, hold):
    """Each with a text that it must show."""
    table, column = (api.asset(f"warehouse>sales>table_777{end}") for end in ("", ">col_3(column)"))
    batch = api.get("/rest/2.0/jobs", types="BATCH", synchronizationId="warehouse", limit=1)["results"][0]
    domain, nothing = table["domain"]["id"], "No asset matches"
    return [
        ("overview", "/", "warehouse"),
        ("catalog", "/catalog", "Next page"),
        ("search, many matches", "/catalog?q=col_1", "Next page"),
        ("search, few matches", "/catalog?q=table_9999>col_1", "col_19"),
        ("search, no match", "/catalog?q=nowhere", nothing),
        ("search within a type", f"/catalog?q=table_9999&type={table['type']['id']}", "table_9999"),
        ("search within a domain, no match", f"/catalog?q=nowhere&domain={domain}", nothing),
        ("search with many matches, within a status with none", f"/catalog?q=col&status={MISSING}", nothing),
        ("a type with its subtypes", f"/catalog?type={DATA_ASSET}", "Next page"),
        ("a domain and a status with none", f"/catalog?domain={domain}&status={MISSING}", nothing),
        ("tree", f"/catalog?view=tree&under={table['id']}", "col_23"),
        ("table", f"/assets/{table['id']}", "col_23"),
        ("column's history", f"/assets/{column['id']}?view=history", "Added"),
        ("activities", "/activities", "Succeeded"),
        ("the changes of a batch of 50,000", f"/activities/{batch['id']}", "Next page"),
        ("a hold of every asset", f"/holds/{hold['id']}", "Next page"),
    ]


def run(report):
    with served(large_store()) as server, requests.Session() as browser:
        browser.post(f"{server.url}/sign-in", data={"key": ADMIN_KEY}).raise_for_status()
        hold = server.api.sync("warehouse", [])

        def millis(path):
            return 1000 * seconds(lambda: browser.get(server.url + path), ROUNDS)

        floor = millis("/health")
        report.figure(f"GET /health, with {ASSETS:,} assets", floor, "ms")
        for name, path, text in pages(server.api, hold):
            reply = browser.get(server.url + path)
            assert reply.ok and text in reply.text, (path, reply.text)
            report.figure(name, millis(path), "ms", at_most=TARGET_MILLIS, beside=f"{len(reply.content) // 1000} kB")
        server.api.post(f"/v1/holds/{hold['id']}/dismiss")
