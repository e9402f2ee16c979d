"""A Knowledge Catalog run, from its request to its end, beside the same run with one request at a time.

Google is our loopback server, with 50 ms of latency for each request.
"""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.support import integrations
from tests.support.google.estate import column
from tests.support.google.integration import Gcp
from tests.support.google.server import running_google
from tests.support.processes import served

TABLES = 2000
COLUMNS = 10
LATENCY = 0.05
QUOTA = 6000
LIFTED = 10**6


@contextmanager
def catalog(tables, columns, quota, **settings):
    with running_google(LATENCY, quota) as google, TemporaryDirectory() as folder, served(Path(folder)) as server:
        for table in range(tables):
            fields = (column(f"c{number}", description=f"Field {number} of {table}") for number in range(columns))
            google.estate.table(f"set{table % 20}.t{table}", *fields)
        gcp = Gcp(server.api, google)
        gcp.put(locations=["eu"], **settings)
        yield gcp, google


def timed_run(gcp, assets):
    start = time.perf_counter()
    job = integrations.start(gcp.api, "gcp")
    while job["state"] in ("WAITING", "RUNNING"):
        time.sleep(max(0.02, (time.perf_counter() - start) / 200))
        job = gcp.api.get(f"/rest/2.0/jobs/{job['id']}")
    elapsed = time.perf_counter() - start
    assert job["result"] == "SUCCESS", job
    # With the System, the project and the datasets.
    assert gcp.api.get("/rest/2.0/assets", limit=1)["total"] == assets + 22
    return elapsed


def under_quota():
    """More tables than one minute allows."""
    tables = QUOTA + 500
    with catalog(tables, 1, QUOTA) as (gcp, google):
        return tables, timed_run(gcp, tables * 2), google.busiest_minute(), google.throttled


def run(report):
    assets = TABLES * (1 + COLUMNS)
    with catalog(TABLES, COLUMNS, None, requestsPerMinute=LIFTED) as (gcp, _):
        first, unchanged = timed_run(gcp, assets), timed_run(gcp, assets)
    # Both of these mostly wait, so they share the time.
    with ThreadPoolExecutor() as pool, catalog(TABLES, COLUMNS, None, concurrency=1) as (gcp, google):
        limited = pool.submit(under_quota)
        serial, latency = timed_run(gcp, assets), len(google.requests) * LATENCY
    tables, elapsed, busiest, throttled = limited.result()
    report.figure(f"{TABLES} tables, one request at a time", serial, "s", beside=f"{latency:.0f} s of it latency")
    report.figure("first run, faster by", serial / first, "x", at_least=10, beside=f"{first:.1f} s")
    report.figure("unchanged run, faster by", serial / unchanged, "x", beside=f"{unchanged:.1f} s")
    beside = f"{tables} tables in {elapsed:.0f} s"
    report.figure("with the quota on, reads in the busiest minute", busiest, "reads", at_most=QUOTA, beside=beside)
    report.figure("with the quota on, reads refused with 429", throttled, "reads", at_most=0)
