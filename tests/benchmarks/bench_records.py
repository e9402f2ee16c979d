"""100,000 rows from PostgreSQL to PostgreSQL, beside dlt's incremental merge, which keeps no links.

Each figure is the CPU time of the client: the whole process for dlt, and the running server for Stocktake.
"""

import os
import resource
import subprocess
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from tests.support.databases import running_postgres
from tests.support.integrations import put, start
from tests.support.peers import peer_environment
from tests.support.processes import served

ROWS = 100_000
CHANGED = 1000
ROUNDS = 3
RUNS = ("first run", "no changes", f"{CHANGED:,} changed")
FIELDS = ("name", "email", "city", "score")
COLUMNS = "name text, email text, city text, score integer, updated timestamptz NOT NULL"

DLT = """
import sys, dlt
from dlt.sources.sql_database import sql_table
source, target, folder = sys.argv[1:]
table = sql_table(source, table="contacts", incremental=dlt.sources.incremental("updated"))
pipeline = dlt.pipeline("bench", folder, destination=dlt.destinations.postgres(target), dataset_name="copy")
pipeline.run(table, write_disposition="merge", primary_key="id")
"""


def filled(server, rows):
    source = server.database()
    source.execute(f"""
        CREATE TABLE contacts (id bigint PRIMARY KEY, {COLUMNS});
        INSERT INTO contacts SELECT i, 'Name ' || i, 'user' || i || '@example.com', 'City ' || i % 500, i % 97,
            now() - interval '30 days' + i * interval '1 second' FROM generate_series(1, {rows}) i;
        CREATE INDEX ON contacts (updated);
        ANALYZE contacts""")
    return source


def three_runs(source, target, table, rows, run):
    """What `run` measures for each of RUNS. The copy is checked at the end."""
    times = [run(), run()]
    source.execute(f"UPDATE contacts SET city = 'Moved', updated = now() WHERE id % {rows // CHANGED} = 0")
    times.append(run())
    digest = f"SELECT count(*), sum(hashtext(concat_ws('|', {', '.join(FIELDS)}))) FROM "
    assert target.query(digest + table) == source.query(digest + "contacts")
    return times


def with_dlt(server, rows):
    python = peer_environment("dlt", "dlt[sqlalchemy,postgres]==1.31.0") / "python"
    source, target = filled(server, rows), server.database()
    with TemporaryDirectory() as folder:
        command = [python, "-c", DLT, source.url.replace("://", "+psycopg2://"), target.url, folder]
        environment = {**os.environ, "RUNTIME__DLTHUB_TELEMETRY": "false", "DLT_DATA_DIR": folder}
        environment["RUNTIME__LOG_LEVEL"] = "ERROR"
        environment.pop("PYTHONDONTWRITEBYTECODE", None)

        def run():
            began, used = time.perf_counter(), children_cpu()
            subprocess.run(command, env=environment, cwd=folder, check=True)
            return children_cpu() - used, time.perf_counter() - began

        return three_runs(source, target, "copy.contacts", rows, run)


def with_stocktake(server, rows):
    source, target = filled(server, rows), server.database()
    target.execute(f"CREATE TABLE contacts (id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, {COLUMNS})")
    a, b = ({"kind": "sql", "url": side.url, "table": "contacts", "updated": "updated"} for side in (source, target))
    with TemporaryDirectory() as folder, served(Path(folder)) as service:
        api = service.api
        put(api, kind="records", direction="aToB", a=a, b=b, fields=[{"a": name, "b": name} for name in FIELDS])

        def run():
            began, used = time.perf_counter(), process_cpu(service.process.pid)
            job = api.wait(start(api))
            assert job["result"] == "SUCCESS", job
            return process_cpu(service.process.pid) - used, time.perf_counter() - began

        return three_runs(source, target, "contacts", rows, run)


def children_cpu():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def process_cpu(pid):
    # Linux names a process's CPU clock so; it is what clock_getcpuclockid returns.
    return time.clock_gettime(~pid << 3 | 2)


def medians(rounds):
    """For each run, its CPU and wall seconds."""
    return [tuple(map(median, zip(*times, strict=True))) for times in zip(*rounds, strict=True)]


def run(report):
    with running_postgres() as server:
        rounds = [(with_dlt(server, ROWS), with_stocktake(server, ROWS)) for _ in range(ROUNDS)]
        small = medians([with_stocktake(server, ROWS // 10) for _ in range(ROUNDS)])
    theirs, ours = (medians(each) for each in zip(*rounds, strict=True))
    for name, target, (their_cpu, their_wall), (cpu, wall) in zip(RUNS, (1, 2, 2), theirs, ours, strict=True):
        beside = f"CPU {cpu:.2f} s and dlt's {their_cpu:.2f} s; wall {wall:.2f} s and {their_wall:.2f} s"
        report.figure(f"{name}: times as fast as dlt", their_cpu / cpu, "x", at_least=target, beside=beside)
    beside = f"CPU {ours[2][0]:.2f} s and {small[2][0]:.2f} s"
    report.figure(f"{RUNS[2]}: in ten times the rows", ours[2][0] / small[2][0], "x", at_most=2, beside=beside)
