from typing import Annotated

import typer

from chalicelib.cli.app import Json, Limit, app
from chalicelib.cli.connecting import connected
from chalicelib.cli.output import remark, show_table
from chalicelib.cli.service import Service, segment


@app.command()
@connected
def search(
    service: Service,
    text: Annotated[str, typer.Argument(help="Part of a full name or display name, in any letter case.")] = "",
    asset_type: Annotated[str | None, typer.Option("--type", help="Only this asset type and its subtypes.")] = None,
    status: Annotated[str | None, typer.Option(help="Only this status.")] = None,
    limit: Limit = 50,
    as_json: Json = False,
) -> None:
    """Find assets by name.

    Example: stocktake search email --type Column
    """
    type_id, status_id = (
        name and service.call("GET", f"/rest/2.0/{collection}/name/{segment(name)}")["id"]
        for collection, name in (("assetTypes", asset_type), ("statuses", status))
    )
    found = service.first(limit + 1, "/rest/2.0/assets", name=text, typeIds=type_id, statusIds=status_id)
    if len(found) > limit:
        del found[limit:]
        remark(f"More than {limit:,} assets match. Narrow the search, or raise --limit.")
    rows = (
        (asset["name"], *(asset[field].get("name") for field in ("type", "status", "domain")), asset["id"])
        for asset in found
    )
    show_table(found, as_json, ("NAME", "TYPE", "STATUS", "DOMAIN", "ID"), rows, "No asset matches.")
