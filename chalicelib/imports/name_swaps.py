"""Lets the assets of one file take each other's names, as when a source swaps a rebuilt table for the old one."""

from collections.abc import Iterable
from contextlib import suppress

from msgspec.structs import replace

from chalicelib.catalog.resources import Asset, Name
from chalicelib.errors import Invalid
from chalicelib.imports.commands import AssetCommand, Command
from chalicelib.imports.references import References


def vacate_wanted_names(references: References, commands: Iterable[Command | None]) -> None:
    """An asset that will be renamed, and whose name another command gives away, goes by its id until its turn."""
    leaving: dict[Name, Asset] = {}
    wanted: set[Name] = set()
    for command in commands:
        if isinstance(command, AssetCommand) and command.name and command.identifier.name is None:
            with suppress(Invalid):  # Reported when the command is applied.
                held = references.find(Asset, command.identifier)
                if held and not {"name", "domain"}.isdisjoint(command.on_create_only):
                    continue
                domain = references.container(command.domain) if command.domain else held.domain if held else ""
                wanted.add((domain, command.name))
                if held and (held.domain, held.name) != (domain, command.name):
                    leaving[held.domain, held.name] = held
    for name in sorted(wanted.intersection(leaving)):
        references.draft.put(replace(leaving[name], name=leaving[name].id))
