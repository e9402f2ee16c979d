"""One id with 1,000,000 assets beside one with 100,000, in large batches and in small ones."""

import json
import re
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.benchmarks.bench_cycles import counted, cycle
from tests.support.commands import warehouse
from tests.support.processes import served

ASSETS_PER_TABLE = 25


def files(assets, batch_size):
    """Made from one template, so that the client takes little from the server's time."""
    template = json.dumps(warehouse(batch_size // ASSETS_PER_TABLE)).encode()
    return (template.replace(b">sales>", b">sales%04d>" % number) for number in range(assets // batch_size))


def timed_cycle(api, assets, batch_size):
    start = time.perf_counter()
    cycle(api, "bench", files(assets, batch_size))
    return time.perf_counter() - start


def measure(assets, batch_size):
    """Seconds for the first load and for an unchanged cycle, and the server's peak memory in MB."""
    with TemporaryDirectory() as folder, served(Path(folder)) as server:
        first = timed_cycle(server.api, assets, batch_size)
        assert counted(server.api, "bench") == {"added": assets}
        unchanged = timed_cycle(server.api, assets, batch_size)
        assert counted(server.api, "bench") == {}
        status = Path(f"/proc/{server.process.pid}/status").read_text()
        return first, unchanged, int(re.search(r"VmHWM:\s*(\d+)", status)[1]) / 1000


def run(report):
    for batch_size in (50_000, 1000):
        small, large = measure(100_000, batch_size), measure(1_000_000, batch_size)
        label = f"{1_000_000 // batch_size:,} batches of {batch_size:,}"
        for what, base, full in zip(("first load", "unchanged"), small, large, strict=False):
            beside = f"{full:.1f} s against {base:.1f} s at 100,000"
            report.figure(f"{label}, {what}: time per asset", full / base / 10, "x", at_most=1.5, beside=beside)
        report.figure(f"{label}: peak memory", large[2], "MB", at_most=1000)
        report.figure(f"{label}: an unchanged cycle", large[1], "s", at_most=15 if batch_size == 50_000 else None)
