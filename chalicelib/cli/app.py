"""The Typer app, and the options that commands share."""

from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer(
    help="Keeps a data catalog true to the systems it describes.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    # Rich would double the time that help takes.
    rich_markup_mode=None,
)

Data = Annotated[
    Path | None,
    typer.Option("--data", envvar="STOCKTAKE_DATA", help="The embedded store. Default: in your data folder."),
]
Url = Annotated[str | None, typer.Option("--url", envvar="STOCKTAKE_URL", help="A remote service to work on instead.")]
Key = Annotated[str | None, typer.Option("--key", envvar="STOCKTAKE_KEY", help="The key for --url.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Show what would change, and change nothing.")]
Limit = Annotated[int, typer.Option("--limit", min=1, help="Show at most this many.")]


def data_folder(given: Path | None) -> Path:
    from platformdirs import user_data_path

    return given or user_data_path("stocktake")
