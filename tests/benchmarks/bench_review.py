"""Undo beside the job that it undoes, and an asset's history after 100 cycles of 50,000 assets."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.benchmarks.bench_cycles import TABLES, cycle
from tests.benchmarks.report import seconds
from tests.support.commands import warehouse
from tests.support.processes import served

CYCLES = 100


def lasted(job):
    assert job["result"] == "SUCCESS", job
    return (job["endDate"] - job["createdOn"]) / 1000


def undo(api, job):
    undone = api.wait(api.post(f"/v1/jobs/{job['id']}/undo"))
    assert sum(undone["counts"].values()) == sum(job["counts"].values())
    return undone


def run(report):
    commands = warehouse(TABLES)
    with TemporaryDirectory() as folder, served(Path(folder)) as server:
        api = server.api

        def compare(what, job):
            took = lasted(undo(api, job))
            report.figure(
                f"undo of {what}",
                took / lasted(job),
                "x",
                at_most=2,
                beside=f"{took:.2f} s against {lasted(job):.2f} s",
            )

        compare("a first load of 50,000", api.batch("bench", commands))
        cycle(api, "bench", [json.dumps(commands).encode()])
        compare("the removal of 50,000", api.sync("bench", [], force=True))
        columns = [command for command in commands if "relations" in command]
        for command in columns:
            command["tags"] = ["changed"]
        compare("a change to 48,000", api.batch("bench", commands))

        # The worst case: the asset is among the 1% that change in every cycle.
        for command in columns:
            del command["tags"]
        for command in columns[::96]:
            command["attributes"]["Technical Data Type"] = [{"value": "@cycle"}]
        template = json.dumps(commands).encode()
        for number in range(CYCLES):
            cycle(api, "bench", [template.replace(b"@cycle", b"varchar(%d)" % number)])
        path = f"/v1/assets/{api.asset(columns[0]['identifier']['name'])['id']}/history"
        assert len(api.get(path)["results"]) == CYCLES
        report.figure(
            f"history of an asset changed in each of {CYCLES} cycles",
            1000 * seconds(lambda: api.get(path), 9),
            "ms",
            at_most=50,
        )
