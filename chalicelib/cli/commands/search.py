from itertools import islice
from typing import Annotated

import typer

from chalicelib.cli.app import Data, Json, Key, Limit, Url, app
from chalicelib.cli.output import print_json, print_table
from chalicelib.cli.service import connect, segment


@app.command()
def search(
    text: Annotated[str, typer.Argument(help="Part of a full name or display name, in any letter case.")] = "",
    asset_type: Annotated[str | None, typer.Option("--type", help="Only this asset type and its subtypes.")] = None,
    status: Annotated[str | None, typer.Option(help="Only this status.")] = None,
    limit: Limit = 50,
    as_json: Json = False,
    data: Data = None,
    url: Url = None,
    key: Key = None,
) -> None:
    """Find assets by name.

    Example: stocktake search email --type Column
    """
    with connect(data, url, key) as service:
        type_id, status_id = (
            name and service.call("GET", f"/rest/2.0/{collection}/name/{segment(name)}")["id"]
            for collection, name in (("assetTypes", asset_type), ("statuses", status))
        )
        assets = service.results(
            "/rest/2.0/assets", name=text, typeIds=type_id, statusIds=status_id, limit=min(limit, 1000)
        )
        found = list(islice(assets, limit))
    if as_json:
        print_json(found)
        return
    rows = (
        (asset["name"], *(asset[field].get("name") for field in ("type", "status", "domain")), asset["id"])
        for asset in found
    )
    print_table(("NAME", "TYPE", "STATUS", "DOMAIN", "ID"), rows, "No asset matches.")
