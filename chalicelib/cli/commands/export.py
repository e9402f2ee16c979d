from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from chalicelib.cli.app import Data, Json, Key, Url, app
from chalicelib.cli.files import written
from chalicelib.cli.output import print_json, say
from chalicelib.cli.service import connect

Output = Annotated[
    Path | None, typer.Option("--output", "-o", dir_okay=False, help="The file to write. Default: standard output.")
]


class Format(StrEnum):
    json = "json"
    csv = "csv"


@app.command()
def export(
    output: Output = None,
    domain: Annotated[str | None, typer.Option(help="Only this domain, by name or id.")] = None,
    file_format: Annotated[
        Format | None, typer.Option("--format", help="Default: csv for a file that ends in .csv, else json.")
    ] = None,
    as_json: Json = False,
    data: Data = None,
    url: Url = None,
    key: Key = None,
) -> None:
    """Write the catalog as import JSON with its types, or its assets as CSV.

    Example: stocktake export --domain Warehouse --output warehouse.json
    """
    from chalicelib.cli.exports import domain_id, write_csv, write_json

    is_csv = file_format is Format.csv if file_format else bool(output and output.suffix.lower() == ".csv")
    with connect(data, url, key) as service:
        only = domain_id(service, domain) if domain is not None else None
        with written(output) as file:
            assets = (write_csv if is_csv else write_json)(service, only, file)
    if output and as_json:
        print_json({"file": str(output), "assets": assets})
    elif output:
        say(f"Wrote {assets:,} asset{'s' * (assets != 1)} to {output}.")
