from typing import Annotated

import typer

from chalicelib.cli.app import Data, Json, Key, Url, app
from chalicelib.cli.output import report, wait_for
from chalicelib.cli.service import connect


@app.command()
def notify(
    name: Annotated[str | None, typer.Argument(help="An integration, to try its own recipients.")] = None,
    as_json: Json = False,
    data: Data = None,
    url: Url = None,
    key: Key = None,
) -> None:
    """Send a test message to the webhook and email address that are set.

    Example: stocktake notify warehouse
    """
    with connect(data, url, key) as service:
        report([wait_for(service, service.call("POST", "/v1/notify/test", body={"integration": name}))], as_json)
