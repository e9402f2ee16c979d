from itertools import islice
from typing import Annotated

import typer

from chalicelib.cli.app import Data, Json, Key, Limit, Url, app
from chalicelib.cli.output import print_json, print_table, say, wait_for, when
from chalicelib.cli.service import connect, segment

JobId = Annotated[str, typer.Argument(metavar="JOB", help="A job's id.")]


@app.command()
def jobs(
    sync: Annotated[str | None, typer.Option(help="Only those of this synchronization id.")] = None,
    limit: Limit = 20,
    as_json: Json = False,
    data: Data = None,
    url: Url = None,
    key: Key = None,
) -> None:
    """List jobs, the latest first.

    Example: stocktake jobs --sync warehouse
    """
    with connect(data, url, key) as service:
        found = list(islice(service.results("/rest/2.0/jobs", synchronizationId=sync, limit=min(limit, 1000)), limit))
    if as_json:
        print_json(found)
        return
    rows = ((job["id"], when(job["createdOn"]), job["state"], job["name"], job["message"]) for job in found)
    print_table(("JOB", "ACCEPTED", "STATE", "NAME", "OUTCOME"), rows, "There are no jobs yet.")


@app.command()
def cancel(job: JobId, as_json: Json = False, data: Data = None, url: Url = None, key: Key = None) -> None:
    """Cancel a job that has not begun to write.

    Example: stocktake cancel 6f1c0c5e-52b1-4c0b-9d3e-0a4f4e1d7b21
    """
    with connect(data, url, key) as service:
        ended = wait_for(service, service.call("POST", f"/rest/2.0/jobs/{segment(job)}/canceled"))
    if as_json:
        print_json(ended)
    else:
        say(f"{ended['name']}: {ended['message']}")
