"""`stocktake scan` beside DataHub's PostgreSQL source, each as a whole process, on 10 schemas of 200 tables."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.benchmarks import datahub
from tests.benchmarks.whole_process import measure
from tests.support.databases import PASSWORD, running_postgres
from tests.support.processes import STOCKTAKE

SCHEMAS, TABLES, VIEWS = 10, 200, 10
ROUNDS = 3
_TYPES = ("integer", "text", "varchar(80)", "numeric(12,2)", "timestamptz", "boolean", "date", "bigint")


def fill(database, tables):
    """Each table has 25 columns, a primary key, a foreign key to the table before it, and six comments."""
    for schema in (f"s{number}" for number in range(SCHEMAS)):
        statements = [f"CREATE SCHEMA {schema}"]
        for number in range(tables):
            table, parent = f"{schema}.t{number}", f"REFERENCES {schema}.t{number - 1}" if number else ""
            columns = ", ".join(f"c{column} {_TYPES[(number + column) % len(_TYPES)]}" for column in range(23))
            statements.append(f"CREATE TABLE {table} (id integer PRIMARY KEY, parent integer {parent}, {columns})")
            statements.append(f"COMMENT ON TABLE {table} IS 'All about {table}'")
            statements += [f"COMMENT ON COLUMN {table}.c{column} IS 'Fact {column} of {table}'" for column in range(5)]
        statements += [
            f"CREATE VIEW {schema}.v{number} AS SELECT id, c0, c1, c2, c3 FROM {schema}.t{number}"
            for number in range(VIEWS)
        ]
        database.execute(";".join(statements))
    database.execute("ANALYZE")


def datahub_source(database):
    extras = ("view_lineage", "view_column_lineage", "table_location_lineage", "stored_procedures")
    return {
        "type": "postgres",
        "config": {
            "host_port": f"127.0.0.1:{database.server.port}",
            "database": database.name,
            "username": database.server.user,
            "password": PASSWORD,
            "include_views": True,
            **{f"include_{extra}": False for extra in extras},
        },
    }


def scan(database, store):
    return measure([*STOCKTAKE, "scan", database.url, "--data", store, "--json"])


def counts(cost):
    return {kind: count for kind, count in json.loads(cost.output)["counts"].items() if count}


def statements_during(database, action):
    """On the whole server. The database is one of its own, since the counter adds views to it."""
    database.execute("CREATE EXTENSION IF NOT EXISTS pg_stat_statements; SELECT pg_stat_statements_reset()")
    result = action()
    return result, int(database.query("SELECT sum(calls) FROM pg_stat_statements WHERE query !~ 'pg_stat_st'")[0][0])


def middle(costs):
    return sorted(costs, key=lambda cost: cost.seconds)[len(costs) // 2]


def run(report):
    settings = {"shared_preload_libraries": "pg_stat_statements", "max_locks_per_transaction": 256}
    with running_postgres(**settings) as server, TemporaryDirectory() as name:
        folder = Path(name)
        large, small, counter = map(server.database, ("large", "small", "counter"))
        fill(large, TABLES)
        fill(small, VIEWS)
        # The small runs come first, so that neither program is timed while it compiles.
        datahub.ingest(datahub_source(small), folder)
        few = statements_during(counter, lambda: scan(small, folder / "small"))[1]
        (peer, datasets), theirs = statements_during(counter, lambda: datahub.ingest(datahub_source(large), folder))
        assert datasets == SCHEMAS * (TABLES + VIEWS), datasets
        firsts, rescans = [], []
        for number in range(ROUNDS):
            firsts.append(scan(large, folder / str(number)))
            rescans.append(scan(large, folder / str(number)))
        # The first three are the System, the Database and the empty schema `public`.
        assets = 3 + SCHEMAS * (1 + TABLES * 26 + TABLES - 1 + VIEWS * 6)
        assert [counts(cost) for cost in firsts + rescans] == [{"added": assets}] * ROUNDS + [{}] * ROUNDS
        many = statements_during(counter, lambda: scan(large, folder / "0"))[1]
    report.figure("DataHub, to a file", peer.seconds, "s", beside=f"{peer}, {theirs:,} statements")
    for what, cost, target in (
        (f"first scan of {assets:,} assets", middle(firsts), 4),
        ("rescan", middle(rescans), 10),
    ):
        report.figure(f"{what}: times faster", peer.seconds / cost.seconds, "x", at_least=target, beside=str(cost))
        report.figure(f"{what}: times less CPU", peer.cpu_seconds / cost.cpu_seconds, "x", at_least=target)
    report.figure("peak memory", max(cost.megabytes for cost in firsts + rescans), "MB", at_most=250)
    report.figure("SQL statements", many, "", at_most=few, beside=f"{few} for {SCHEMAS * VIEWS} tables")
