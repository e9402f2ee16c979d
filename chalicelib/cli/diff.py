"""A job's changes as lines of text."""

from collections.abc import Iterable, Iterator

from chalicelib.cli.output import say
from chalicelib.cli.service import Fields

_COLOURS = {"added": "green", "updated": "yellow", "missing": "red", "restored": "green", "removed": "red"}


def print_changes(changes: Iterable[Fields]) -> None:
    is_empty = True
    for change in changes:
        is_empty = False
        details = "; ".join(_differences(change["before"], change["after"])) if change["kind"] == "updated" else ""
        say(
            f"{change['kind']:<9}{change['type']} {change['name']}{details and ': '}{details}", _COLOURS[change["kind"]]
        )
    if is_empty:
        say("No asset changed.")


def _differences(before: Fields, after: Fields) -> Iterator[str]:
    old, new = ({**side, **side["attributes"], "attributes": None, "relations": None} for side in (before, after))
    for name in dict.fromkeys([*old, *new]):
        if old.get(name) != new.get(name):
            yield f"{name} {_shown(old.get(name))} -> {_shown(new.get(name))}"
    yield from (f"no longer {relation['role']} {relation['name']}" for relation in before["relations"])
    yield from (f"now {relation['role']} {relation['name']}" for relation in after["relations"])


def _shown(value: object) -> str:
    return (", ".join(map(str, value)) if isinstance(value, list) else str(value or "")) or "(none)"
