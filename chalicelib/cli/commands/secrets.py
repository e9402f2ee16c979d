import getpass
import sys
from typing import Annotated

import typer

from chalicelib.cli.app import Data, Json, Key, Url, app
from chalicelib.cli.output import print_json, print_table, say
from chalicelib.cli.service import connect, segment
from chalicelib.errors import Invalid

secrets = typer.Typer(help="Store, list and delete secrets. None is ever read back.", no_args_is_help=True)
app.add_typer(secrets, name="secrets")

Name = Annotated[str, typer.Argument(metavar="NAME", help="A secret's name.")]


@secrets.command("set")
def set_secret(name: Name, as_json: Json = False, data: Data = None, url: Url = None, key: Key = None) -> None:
    """Store a secret whose value is read from standard input, less a final line break.

    Example: stocktake secrets set gcp-credentials < key.json
    """
    try:
        value = getpass.getpass("Value: ") if sys.stdin.isatty() else sys.stdin.buffer.read().decode("utf-8-sig")
    except UnicodeDecodeError:
        raise Invalid("The value is not UTF-8 text, so nothing was stored.") from None
    with connect(data, url, key) as service:
        body = {"value": value.removesuffix("\n").removesuffix("\r")}
        stored = service.call("PUT", f"/v1/secrets/{segment(name)}", body=body)
    if as_json:
        print_json(stored)
    else:
        say(f"Stored {name}.")


@secrets.command("list")
def list_secrets(as_json: Json = False, data: Data = None, url: Url = None, key: Key = None) -> None:
    """List the secrets' names.

    Example: stocktake secrets list
    """
    with connect(data, url, key) as service:
        found = list(service.results("/v1/secrets"))
    if as_json:
        print_json(found)
    else:
        print_table(["NAME"], ([secret["name"]] for secret in found), "There are no secrets yet.")


@secrets.command()
def delete(name: Name, as_json: Json = False, data: Data = None, url: Url = None, key: Key = None) -> None:
    """Delete a secret.

    Example: stocktake secrets delete gcp-credentials
    """
    with connect(data, url, key) as service:
        service.call("DELETE", f"/v1/secrets/{segment(name)}")
    if as_json:
        print_json({"deleted": name})
    else:
        say(f"Deleted {name}.")
