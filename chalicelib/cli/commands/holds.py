from typing import Annotated

import typer

from chalicelib.cli.app import Data, DryRun, Json, Key, Url, app
from chalicelib.cli.output import print_json, print_table, report, say, wait_for
from chalicelib.cli.running import await_notice
from chalicelib.cli.service import connect, segment

HoldId = Annotated[str, typer.Argument(metavar="HOLD", help="A hold's id.")]


@app.command()
def holds(
    hold: Annotated[str | None, typer.Argument(help="Show the assets at stake in this one.")] = None,
    as_json: Json = False,
    data: Data = None,
    url: Url = None,
    key: Key = None,
) -> None:
    """List the finalizations that wait for a decision.

    Example: stocktake holds
    """
    with connect(data, url, key) as service:
        found = list(service.results(f"/v1/holds/{segment(hold)}/assets" if hold else "/v1/holds"))
    if as_json:
        print_json(found)
    elif hold:
        assets = ((asset["name"], asset["type"]["name"], asset["id"]) for asset in found)
        print_table(("NAME", "TYPE", "ID"), assets, "All its assets have been seen since.")
    else:
        rows = ((entry["id"], entry["synchronizationId"], entry["count"], entry["reason"]) for entry in found)
        print_table(("HOLD", "SYNCHRONIZATION", "ASSETS", "REASON"), rows, "Nothing is held.")


@app.command()
def approve(
    hold: HoldId, dry_run: DryRun = False, as_json: Json = False, data: Data = None, url: Url = None, key: Key = None
) -> None:
    """Let a held finalization take its assets away, except those seen since.

    Example: stocktake approve 6f1c0c5e-52b1-4c0b-9d3e-0a4f4e1d7b21
    """
    with connect(data, url, key) as service:
        job = service.call("POST", f"/v1/holds/{segment(hold)}/approve", body={"dryRun": dry_run})
        ended = wait_for(service, job)
        await_notice(service, ended)
        report([ended], as_json)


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


@app.command()
def thresholds(
    sync: Annotated[str, typer.Argument(help="A synchronization id.")],
    count: Annotated[int | None, typer.Option(help="Hold only above this many assets...")] = None,
    percent: Annotated[float | None, typer.Option(help="...and above this share of those tracked.")] = None,
    marking: Annotated[bool | None, typer.Option(help="Hold marking by status too.")] = None,
    as_json: Json = False,
    data: Data = None,
    url: Url = None,
    key: Key = None,
) -> None:
    """Show or set how much an id's finalizations may take away without a hold.

    Example: stocktake thresholds warehouse --count 10 --percent 5 --marking
    """
    given = {"count": count, "percent": percent, "marking": marking}
    with connect(data, url, key) as service:
        held = service.call("GET", f"/v1/syncs/{segment(sync)}")["thresholds"]
        if changed := {name: value for name, value in given.items() if value is not None}:
            held = service.call("PUT", f"/v1/syncs/{segment(sync)}/thresholds", body=held | changed)
    if as_json:
        print_json(held)
    else:
        what = "Deleting or marking" if held["marking"] else "Deleting"
        say(f"{what} more than {held['count']:,} assets and more than {held['percent']:g}% of those tracked is held.")
