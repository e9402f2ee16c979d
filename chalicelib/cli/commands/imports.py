from collections.abc import Iterator
from contextlib import suppress
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from chalicelib.cli.app import DryRun, Json, app
from chalicelib.cli.connecting import connected
from chalicelib.cli.outcomes import conclude
from chalicelib.cli.output import wait_for
from chalicelib.cli.running import FailOn, FailOnOption, drift_of, exit_on_drift
from chalicelib.cli.service import Fields, Service, segment
from chalicelib.cli.uploading import file_fields, file_pieces
from chalicelib.errors import Invalid, StocktakeError


class Missing(StrEnum):
    remove = "remove"
    mark = "mark"
    ignore = "ignore"


class Format(StrEnum):
    json = "json"
    csv = "csv"
    excel = "excel"


_STRATEGIES = {Missing.remove: "REMOVE_RESOURCES", Missing.mark: "CHANGE_STATUS", Missing.ignore: "IGNORE"}
_FORMATS = dict.fromkeys((".csv", ".tsv", ".txt"), Format.csv) | dict.fromkeys(
    (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), Format.excel
)


@app.command("import")
@connected
def import_files(
    service: Service,
    files: Annotated[
        list[Path], typer.Argument(exists=True, dir_okay=False, help="JSON, CSV or Excel; may be gzipped.")
    ],
    sync: Annotated[str | None, typer.Option(help="Make the files one whole cycle of this synchronization id.")] = None,
    missing: Annotated[
        Missing | None, typer.Option(help="With --sync: what becomes of assets no longer there. Default: remove.")
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="With --sync: finalize even if the guard would hold.")] = False,
    continue_on_error: Annotated[bool, typer.Option("--continue-on-error", help="Store the valid commands.")] = False,
    add_only: Annotated[
        bool, typer.Option("--add-only", help="Add attribute values and relations; replace none.")
    ] = False,
    file_format: Annotated[Format | None, typer.Option("--format", help="Default: by each file's ending.")] = None,
    template: Annotated[
        Path | None,
        typer.Option(exists=True, dir_okay=False, help="For tables. Without one, the header names the fields."),
    ] = None,
    header: Annotated[bool, typer.Option(help="With --template: whether the table has a header.")] = True,
    separator: Annotated[str | None, typer.Option(help="For CSV. Default: the one that the file uses.")] = None,
    encoding: Annotated[str | None, typer.Option(help="For CSV that is not Unicode, such as cp1252.")] = None,
    sheet: Annotated[str | None, typer.Option(help="For Excel. Default: the first visible one.")] = None,
    fail_on: FailOnOption = None,
    dry_run: DryRun = False,
    as_json: Json = False,
) -> None:
    """Import files into the catalog.

    Example: stocktake import tables.xlsx columns.csv --sync warehouse --missing mark
    """
    if sync is None and (missing or force):
        raise typer.BadParameter("only a cycle takes assets away. Add --sync ID.", param_hint="--missing and --force")
    action = "ADD_OR_IGNORE" if add_only else None
    form = {"continueOnError": continue_on_error, "relationsAction": action, "attributesAction": action}
    table = {"headerRow": header, "separator": separator, "encoding": encoding, "sheetName": sheet}
    table["template"] = _template_text(template) if template else None
    run = _Import(service, sync, dry_run)
    try:
        is_whole = all(
            job["state"] == "COMPLETED" for file in files for job in run.send(file, file_format, form | table)
        )
    except (StocktakeError, OSError):
        # The cycle is closed all the same, or what it saw would count in the next one.
        with suppress(StocktakeError):
            run.finalize("IGNORE", force=False)
        raise
    run.finalize(_STRATEGIES[missing or Missing.remove] if is_whole else "IGNORE", force)
    run.report(as_json, fail_on)


class _Import:
    def __init__(self, service: Service, sync: str | None, dry_run: bool) -> None:
        self._service = service
        self._base = "/rest/2.0/import" + (f"/synchronize/{segment(sync)}" if sync is not None else "")
        self._is_sync = sync is not None
        self._dry_run = dry_run
        self._jobs: list[Fields] = []

    def send(self, file: Path, file_format: Format | None, form: Fields) -> Iterator[Fields]:
        ending = Path(file.name.lower().removesuffix(".gz")).suffix
        path = f"{'/batch' * self._is_sync}/{file_format or _FORMATS.get(ending, Format.json)}-job"
        for piece in file_pieces(file):
            yield self._run(path, {**form, "fileName": file.name, **file_fields(self._service, piece)})

    def finalize(self, strategy: str, force: bool) -> None:
        if self._is_sync:
            self._run("/finalize/job", {"finalizationStrategy": strategy, "force": force})

    def report(self, as_json: bool, fail_on: FailOn | None) -> None:
        conclude(self._service, self._jobs, as_json, self._dry_run)
        for job in self._jobs if fail_on else ():
            exit_on_drift(drift_of(self._service, job["id"]), fail_on)

    def _run(self, path: str, form: Fields) -> Fields:
        if self._dry_run:
            form = {**form, "simulation": True, "restsOn": ",".join(job["id"] for job in self._jobs) or None}
        self._jobs.append(wait_for(self._service, self._service.call("POST", self._base + path, form=form)))
        return self._jobs[-1]


def _template_text(template: Path) -> str:
    import json

    data = template.read_bytes()
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeError:
        raise Invalid(f"{template} is not Unicode text. Save it as UTF-8.") from None
