from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from chalicelib.cli.app import Data, DryRun, Json, Key, Url, app
from chalicelib.cli.output import report, wait_for
from chalicelib.cli.service import Fields, Service, connect, segment
from chalicelib.cli.uploading import file_fields


class Missing(StrEnum):
    remove = "remove"
    mark = "mark"
    ignore = "ignore"


_STRATEGIES = {Missing.remove: "REMOVE_RESOURCES", Missing.mark: "CHANGE_STATUS", Missing.ignore: "IGNORE"}


@app.command("import")
def import_files(
    files: Annotated[list[Path], typer.Argument(exists=True, dir_okay=False, help="JSON commands, gzipped or not.")],
    sync: Annotated[str | None, typer.Option(help="Make the files one whole cycle of this synchronization id.")] = None,
    missing: Annotated[
        Missing, typer.Option(help="With --sync: what becomes of assets no longer there.")
    ] = Missing.remove,
    force: Annotated[bool, typer.Option("--force", help="With --sync: finalize even if the guard would hold.")] = False,
    continue_on_error: Annotated[bool, typer.Option("--continue-on-error", help="Store the valid commands.")] = False,
    dry_run: DryRun = False,
    as_json: Json = False,
    data: Data = None,
    url: Url = None,
    key: Key = None,
) -> None:
    """Import files into the catalog.

    Example: stocktake import tables.json columns.json --sync warehouse --missing mark
    """
    base = "/rest/2.0/import" + (f"/synchronize/{segment(sync)}" if sync else "")
    form = {"continueOnError": continue_on_error, "simulation": dry_run}
    with connect(data, url, key) as service:
        jobs = []
        for file in files:
            jobs.append(_send(service, f"{base}/batch" if sync else base, file, form))
            if jobs[-1]["state"] != "COMPLETED":
                break
        if sync:
            # After a failure the cycle is closed all the same, or what it saw would count in the next one.
            strategy = _STRATEGIES[missing] if jobs[-1]["state"] == "COMPLETED" else "IGNORE"
            closing = {"finalizationStrategy": strategy, "force": force, "simulation": dry_run}
            jobs.append(wait_for(service, service.call("POST", f"{base}/finalize/job", form=closing)))
        report(jobs, as_json)


def _send(service: Service, base: str, file: Path, form: Fields) -> Fields:
    fields = {**form, "fileName": file.name, **file_fields(service, file.read_bytes())}
    return wait_for(service, service.call("POST", f"{base}/json-job", form=fields))
