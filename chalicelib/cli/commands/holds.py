from typing import Annotated

import typer

from chalicelib.cli.app import Data, Json, Key, Url, app
from chalicelib.cli.output import print_json, print_table, report, say, wait_for
from chalicelib.cli.service import connect, segment

HoldId = Annotated[str, typer.Argument(metavar="HOLD", help="A hold's id.")]


@app.command()
def holds(as_json: Json = False, data: Data = None, url: Url = None, key: Key = None) -> None:
    """List the finalizations that wait for a decision.

    Example: stocktake holds
    """
    with connect(data, url, key) as service:
        found = list(service.results("/v1/holds"))
    if as_json:
        print_json(found)
        return
    rows = ((hold["id"], hold["synchronizationId"], hold["count"], hold["reason"]) for hold in found)
    print_table(("HOLD", "SYNCHRONIZATION", "ASSETS", "REASON"), rows, "Nothing is held.")


@app.command()
def approve(hold: HoldId, as_json: Json = False, data: Data = None, url: Url = None, key: Key = None) -> None:
    """Let a held finalization take its assets away, except those seen since.

    Example: stocktake approve 6f1c0c5e-52b1-4c0b-9d3e-0a4f4e1d7b21
    """
    with connect(data, url, key) as service:
        report([wait_for(service, service.call("POST", f"/v1/holds/{segment(hold)}/approve"))], as_json)


@app.command()
def dismiss(hold: HoldId, as_json: Json = False, data: Data = None, url: Url = None, key: Key = None) -> None:
    """Drop a hold and keep its assets. The next finalization weighs them again.

    Example: stocktake dismiss 6f1c0c5e-52b1-4c0b-9d3e-0a4f4e1d7b21
    """
    with connect(data, url, key) as service:
        dismissed = service.call("POST", f"/v1/holds/{segment(hold)}/dismiss")
    if as_json:
        print_json(dismissed)
    else:
        say(f"Dismissed. {dismissed['count']:,} assets of {dismissed['synchronizationId']} stay as they are.")
