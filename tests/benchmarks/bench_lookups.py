"""Finding assets among 500,000 over HTTP, embedded, beside the cost of a request that reads nothing."""

import random
from functools import partial
from statistics import median

from tests.benchmarks.large_store import ASSETS, large_store
from tests.benchmarks.report import seconds
from tests.support.processes import served

PATH = "/rest/2.0/assets"
LOOKUPS = 200


def milliseconds(calls):
    return median(map(seconds, calls)) * 1000


def find(api, expected, **query):
    page = api.get(PATH, **query)
    assert page["total"] == expected, (query, page["total"])
    return page["results"]


def run(report):
    tables, choose = ASSETS // 25, random.Random(1).randrange
    names = [f"warehouse>sales>table_{choose(tables)}>col_{choose(24)}(column)" for _ in range(2 * LOOKUPS)]
    with served(large_store()) as server:
        api = server.api
        floor = f"GET /health: {milliseconds([partial(api.get, '/health')] * LOOKUPS):.2f} ms"
        exact = partial(find, api, 1, nameMatchMode="EXACT")
        ids = [exact(name=name)[0]["id"] for name in names[:LOOKUPS]]
        lookups = {
            "by id": [partial(api.get, f"{PATH}/{asset_id}") for asset_id in ids],
            "by exact full name": [partial(exact, name=name) for name in names[LOOKUPS:]],
            "by exact display name": [partial(exact, name=f"table_{choose(tables)}") for _ in range(LOOKUPS)],
        }
        for what, calls in lookups.items():
            report.figure(f"lookup {what}", milliseconds(calls), "ms", at_most=10, beside=floor)
        searches = [("no match", "invoice", 0), ("24 matches", "ABLE_1234>", 24), ("20,000 matches", "col_7(", tables)]
        for what, text, count in [*searches, ("every asset", "sales", ASSETS)]:
            taken = seconds(partial(find, api, count, name=text), rounds=5)
            report.figure(f"substring search with its total, {what}", taken, "s", at_most=0.5)
