import json
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from chalicelib.cli.app import Data, DryRun, Json, Key, Limit, Url, app
from chalicelib.cli.output import print_json, print_table, report, say, wait_for, when
from chalicelib.cli.service import Fields, connect, segment
from chalicelib.errors import Invalid

records = typer.Typer(help="The links, conflicts and parked records of a records integration.", no_args_is_help=True)
app.add_typer(records, name="records")

Name = Annotated[str, typer.Argument(metavar="NAME", help="An integration of kind records.")]
Side = Literal["a", "b"]

_IMPORTED_AT_ONCE = 50_000


@records.command()
def status(name: Name, as_json: Json = False, data: Data = None, url: Url = None, key: Key = None) -> None:
    """Show how many links there are, and how far each side has been read.

    Example: stocktake records status contacts
    """
    with connect(data, url, key) as service:
        state = service.call("GET", _path(name, "records"))
    if as_json:
        print_json(state)
        return
    say(f"Links: {state['links']:,}")
    for side, watermark in state["watermarks"].items():
        say(f"Watermark of side {side}: {watermark or 'none'}")
    say(f"Last full comparison: {state['comparedOn'] or 'none'}")
    say(f"Parked records: {'some' if state['hasParked'] else 'none'}")
    say(f"Held conflicts: {'some' if state['hasHeldConflicts'] else 'none'}")


@records.command()
def links(
    name: Name,
    text: Annotated[str, typer.Argument(metavar="[TEXT]", help="Only links with this in an id.")] = "",
    limit: Limit = 100,
    as_json: Json = False,
    data: Data = None,
    url: Url = None,
    key: Key = None,
) -> None:
    """List or search the links between records.

    Example: stocktake records links contacts 4711
    """
    with connect(data, url, key) as service:
        found = list(islice(service.results(_path(name, "links"), containing=text, limit=min(limit, 1000)), limit))
    rows = [(link["a"], link["b"], "deleted" if link["deleted"] else "linked") for link in found]
    _show(found, as_json, ("A", "B", "STATE"), rows, "No links.")


@records.command("export")
def export_links(
    name: Name,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="The CSV file to write.")],
    as_json: Json = False,
    data: Data = None,
    url: Url = None,
    key: Key = None,
) -> None:
    """Write the links to a CSV file with the columns a and b.

    Example: stocktake records export contacts links.csv
    """
    from chalicelib.integrations.records.link_file import write_links

    with connect(data, url, key) as service:
        found = [(link["a"], link["b"]) for link in service.results(_path(name, "links")) if not link["deleted"]]
    file.write_bytes(write_links(found))
    if as_json:
        print_json({"links": len(found)})
    else:
        say(f"Wrote {len(found):,} links to {file}.")


@records.command("import")
def import_links(
    name: Name,
    file: Annotated[
        Path, typer.Argument(metavar="FILE", exists=True, dir_okay=False, help="CSV with columns a and b.")
    ],
    dry_run: DryRun = False,
    as_json: Json = False,
    data: Data = None,
    url: Url = None,
    key: Key = None,
) -> None:
    """Link records that are the same. The next run compares them.

    Example: stocktake records import contacts links.csv
    """
    from chalicelib.integrations.records.link_file import read_links

    given = [{"a": a, "b": b} for a, b in read_links(file.read_bytes())]
    with connect(data, url, key) as service:
        parts = (given[start : start + _IMPORTED_AT_ONCE] for start in range(0, len(given), _IMPORTED_AT_ONCE))
        bodies = ({"links": part, "dryRun": dry_run} for part in parts)
        report([wait_for(service, service.call("POST", _path(name, "links"), body=body)) for body in bodies], as_json)


@records.command()
def unlink(
    name: Name,
    a_id: Annotated[str, typer.Argument(metavar="ID", help="The record's id on side a.")],
    dry_run: DryRun = False,
    as_json: Json = False,
    data: Data = None,
    url: Url = None,
    key: Key = None,
) -> None:
    """Forget one link. Unless they are linked anew, both records count as new when they are next read.

    Example: stocktake records unlink contacts 4711
    """
    _start(_path(name, "unlink"), {"a": a_id, "dryRun": dry_run}, as_json, data, url, key)


@records.command()
def conflicts(
    name: Name,
    held: Annotated[bool, typer.Option("--held", help="Only those that wait for a decision.")] = False,
    limit: Limit = 100,
    as_json: Json = False,
    data: Data = None,
    url: Url = None,
    key: Key = None,
) -> None:
    """List the conflicts, with both values.

    Example: stocktake records conflicts contacts --held
    """
    with connect(data, url, key) as service:
        found = list(islice(service.results(_path(name, "conflicts"), held=held, limit=min(limit, 1000)), limit))
    rows = [(c["id"], when(c["createdOn"]), _end(c["a"]), _end(c["b"]), c["winner"] or "held") for c in found]
    _show(found, as_json, ("CONFLICT", "WHEN", "A", "B", "WINNER"), rows, "No conflicts.")


@records.command()
def resolve(
    name: Name,
    conflict: Annotated[str, typer.Argument(metavar="CONFLICT", help="A conflict's id.")],
    keep: Annotated[Side | None, typer.Option("--keep", help="Whose value to keep. Default: the loser's.")] = None,
    dry_run: DryRun = False,
    as_json: Json = False,
    data: Data = None,
    url: Url = None,
    key: Key = None,
) -> None:
    """Decide a held conflict, or put a losing value back.

    Example: stocktake records resolve contacts held-5f0c2a9e41d7b386 --keep b
    """
    path = _path(name, f"conflicts/{segment(conflict)}/resolve")
    _start(path, {"keep": keep, "dryRun": dry_run}, as_json, data, url, key)


@records.command()
def parked(
    name: Name, limit: Limit = 100, as_json: Json = False, data: Data = None, url: Url = None, key: Key = None
) -> None:
    """List the records that could not be synced, and why.

    Example: stocktake records parked contacts
    """
    with connect(data, url, key) as service:
        found = list(islice(service.results(_path(name, "parked"), limit=min(limit, 1000)), limit))
    rows = [(each["side"], each["id"], each["cause"], each["attempts"], each["reason"]) for each in found]
    _show(found, as_json, ("SIDE", "ID", "CAUSE", "ATTEMPTS", "REASON"), rows, "Nothing is parked.")


@records.command()
def retry(
    name: Name,
    side: Annotated[Side | None, typer.Option("--side", help="With --id: only this record.")] = None,
    record_id: Annotated[str | None, typer.Option("--id", help="The record's id on that side.")] = None,
    dry_run: DryRun = False,
    as_json: Json = False,
    data: Data = None,
    url: Url = None,
    key: Key = None,
) -> None:
    """Try parked records again now. An uncertain one is tried only when named.

    Example: stocktake records retry contacts --side a --id 4711
    """
    _start(_path(name, "parked/retry"), {"side": side, "id": record_id, "dryRun": dry_run}, as_json, data, url, key)


@records.command()
def rewind(
    name: Name,
    to: Annotated[str | None, typer.Option("--to", help="An ISO 8601 time. Default: the beginning.")] = None,
    side: Annotated[Side | None, typer.Option("--side", help="Default: both.")] = None,
    dry_run: DryRun = False,
    as_json: Json = False,
    data: Data = None,
    url: Url = None,
    key: Key = None,
) -> None:
    """Reset the watermark, so that the next run reads from that time on.

    Example: stocktake records rewind contacts --to 2027-01-01T00:00Z
    """
    try:
        moment = to and datetime.fromisoformat(to).astimezone().isoformat()
    except (ValueError, OverflowError):
        raise Invalid("--to takes a time like 2027-01-01 or 2027-01-01T12:00Z.") from None
    _start(_path(name, "watermark"), {"to": moment, "side": side, "dryRun": dry_run}, as_json, data, url, key)


@records.command("reset-links")
def reset_links(
    name: Name, dry_run: DryRun = False, as_json: Json = False, data: Data = None, url: Url = None, key: Key = None
) -> None:
    """Forget all links, so that the next run is a first run. No record is touched.

    Example: stocktake records reset-links contacts
    """
    with connect(data, url, key) as service:
        report([wait_for(service, service.call("DELETE", _path(name, "links"), query={"dryRun": dry_run}))], as_json)


def _path(name: str, what: str) -> str:
    return f"/v1/integrations/{segment(name)}/{what}"


def _start(path: str, body: Fields, as_json: bool, data: Path | None, url: str | None, key: str | None) -> None:
    with connect(data, url, key) as service:
        report([wait_for(service, service.call("POST", path, body=body))], as_json)


def _show(found: list[Any], as_json: bool, headings: tuple[str, ...], rows: list[Any], when_empty: str) -> None:
    if as_json:
        print_json(found)
    else:
        print_table(headings, rows, when_empty)


def _end(end: Fields) -> str:
    return f"{end['id']} {end['field']}={json.dumps(end['value'], ensure_ascii=False)}"
