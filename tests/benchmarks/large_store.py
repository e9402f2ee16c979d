"""An embedded store of 500,000 assets, built once for each run of the benchmarks."""

import atexit
import json
from functools import cache
from pathlib import Path
from shutil import rmtree
from tempfile import mkdtemp

from tests.support.commands import warehouse
from tests.support.processes import served

ASSETS = 500_000
_COLUMNS = 24
_TABLES_PER_FILE = 2000


@cache
def large_store(assets=ASSETS):
    """The folder, to be opened with `served`. Callers share it, so they leave its assets in place.

    It holds `warehouse(assets // 25)`: tables `warehouse>sales>table_N`, with columns `...>col_M(column)`.
    """
    folder = Path(mkdtemp(prefix="stocktake-large-"))
    atexit.register(rmtree, folder, ignore_errors=True)
    tables = assets // (_COLUMNS + 1)
    with served(folder) as server:
        jobs = []
        for first in range(0, tables, _TABLES_PER_FILE):
            commands = warehouse(min(_TABLES_PER_FILE, tables - first), _COLUMNS, first)
            jobs.append(server.api.batch("warehouse", json.dumps(commands).encode(), wait=False))
        for job in jobs:
            assert server.api.wait(job)["result"] == "SUCCESS"
        assert server.api.finalize("warehouse")["result"] == "SUCCESS"
    return folder
