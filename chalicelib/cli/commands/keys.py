from typing import Annotated

import typer

from chalicelib.cli.app import Data, Json, Key, Url, app
from chalicelib.cli.output import print_json, print_table, say
from chalicelib.cli.service import connect, segment

keys = typer.Typer(help="Create, list and revoke keys.", no_args_is_help=True)
app.add_typer(keys, name="keys")


@keys.command()
def create(
    name: str,
    role: Annotated[str, typer.Option(help="reader, writer or admin.")] = "reader",
    sync_prefix: Annotated[str | None, typer.Option(help="Let it write only through ids that start so.")] = None,
    as_json: Json = False,
    data: Data = None,
    url: Url = None,
    key: Key = None,
) -> None:
    """Make a key and print it, this once.

    Example: stocktake keys create nightly --role writer --sync-prefix warehouse-
    """
    with connect(data, url, key) as service:
        made = service.call("POST", "/v1/keys", body={"name": name, "role": role, "syncPrefix": sync_prefix})
    if as_json:
        print_json(made)
    else:
        say(made["key"])


@keys.command("list")
def list_keys(as_json: Json = False, data: Data = None, url: Url = None, key: Key = None) -> None:
    """List the keys' names and roles.

    Example: stocktake keys list
    """
    with connect(data, url, key) as service:
        found = list(service.results("/v1/keys"))
    if as_json:
        print_json(found)
        return
    rows = ((entry["name"], entry["role"], entry["syncPrefix"]) for entry in found)
    print_table(("NAME", "ROLE", "SYNC PREFIX"), rows, "There are no keys yet.")


@keys.command()
def revoke(name: str, as_json: Json = False, data: Data = None, url: Url = None, key: Key = None) -> None:
    """Make a key stop working at once.

    Example: stocktake keys revoke nightly
    """
    with connect(data, url, key) as service:
        service.call("DELETE", f"/v1/keys/{segment(name)}")
    if as_json:
        print_json({"revoked": name})
    else:
        say(f"Revoked {name}.")
