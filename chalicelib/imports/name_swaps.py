"""Lets the assets of one file take each other's names, as when a source swaps a rebuilt table for the old one."""

from collections.abc import Iterable, Iterator
from contextlib import suppress

from msgspec.structs import replace

from chalicelib.catalog.resources import Asset, Name
from chalicelib.errors import Invalid
from chalicelib.imports.commands import AssetCommand, Command
from chalicelib.imports.references import References


def vacate_wanted_names(references: References, commands: Iterable[Command | None]) -> None:
    """An asset that will be renamed, and whose name another command gives away, goes by its id until its turn."""
    renaming = [c for c in commands if isinstance(c, AssetCommand) and c.name and c.identifier.name is None]
    # Most files rename nothing, and a first load has nothing to rename, so new assets are looked at only if need be.
    stored = {name[1] for name, holder in references.draft.snapshot.holders.items() if holder}
    existing = (
        command for command in renaming if command.identifier.id or command.identifier.external_entity_id in stored
    )
    leaving = {
        (held.domain, held.name): held
        for held, name in _wishes(references, existing)
        if held and name not in held.names()
    }
    if leaving:
        for name in sorted({name for _, name in _wishes(references, renaming)}.intersection(leaving)):
            references.draft.put(replace(leaving[name], name=leaving[name].id))


def _wishes(references: References, commands: Iterable[AssetCommand]) -> Iterator[tuple[Asset | None, Name]]:
    """Each command's asset, if it exists, and the name that the command gives it."""
    for command in commands:
        with suppress(Invalid):  # Reported when the command is applied.
            held = references.find(Asset, command.identifier)
            if not held or {"name", "domain"}.isdisjoint(command.on_create_only):
                domain = references.container(command.domain) if command.domain else held.domain if held else ""
                yield held, (domain, command.name or "")
