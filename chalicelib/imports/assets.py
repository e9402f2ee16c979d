"""Applies an Asset command, all but its relations, to a draft."""

from functools import cache

from msgspec.structs import replace

from chalicelib.catalog.resources import MAX_NAME_LENGTH, Asset, AssetType, Status
from chalicelib.errors import Invalid
from chalicelib.imports.characteristics import Characteristics
from chalicelib.imports.commands import AssetCommand, Options
from chalicelib.imports.references import Placement, References

_FIELDS = {"name": "name", "displayName": "display_name", "domain": "domain", "type": "type", "status": "status"}


class AssetCommands:
    def __init__(
        self, references: References, characteristics: Characteristics, options: Options, owner: str | None
    ) -> None:
        self._references = references
        self._draft = references.draft
        self._characteristics = characteristics
        self._options = options
        self._first_status = cache(self._draft.metamodel.first_status)
        self._owners = (owner,) if owner else ()

    def apply(self, command: AssetCommand) -> Asset:
        """Raises Invalid before it changes anything."""
        if command.on_create_only and self._references.find(Asset, command.identifier):
            command = _for_existing(command)
        if command.display_name and len(command.display_name) > MAX_NAME_LENGTH:
            raise Invalid(f"A display name must not be longer than {MAX_NAME_LENGTH:,} characters.")
        domain = self._references.container(command.domain) if command.domain else None
        place = self._references.place(Asset, command.identifier, command.name, domain)
        asset = self._updated(place.existing, place, command) if place.existing else self._created(place, command)
        self._draft.put(asset)
        return asset

    def _created(self, place: Placement[Asset], command: AssetCommand) -> Asset:
        if command.type is None:
            raise Invalid(f"The new asset {place.name!r} needs a type.")
        asset_type = self._references.entry(AssetType, command.type).id
        responsibilities = command.responsibilities
        return Asset(
            id=place.id,
            name=place.name,
            display_name=command.display_name or place.name,
            domain=place.scope,
            type=asset_type,
            status=self._given_status(command) or self._first_status(asset_type),
            attributes=self._characteristics.attributes({}, command.attributes or {}, command.as_stored),
            tags=_tags(command.tags) if command.tags else (),
            responsibilities=self._characteristics.responsibilities({}, responsibilities) if responsibilities else {},
            mappings=place.mappings,
            owners=self._owners,
        )

    def _updated(self, held: Asset, place: Placement[Asset], command: AssetCommand) -> Asset:
        if command.on_create_only:
            command = _for_existing(command)
        asset_type = self._references.entry(AssetType, command.type).id if command.type else held.type
        is_synced = bool(self._owners)
        return replace(
            held,
            name=place.name,
            display_name=command.display_name or held.display_name,
            domain=place.scope,
            type=asset_type,
            status=self._given_status(command)
            or (self._status_on_return(held, asset_type) if is_synced else held.status),
            attributes=self._characteristics.attributes(held.attributes, command.attributes or {}, command.as_stored),
            tags=held.tags if command.tags is None else _tags(command.tags),
            responsibilities=self._characteristics.responsibilities(
                held.responsibilities, command.responsibilities or {}
            ),
            mappings=place.mappings,
            owners=tuple(dict.fromkeys(held.owners + self._owners)),
            missing=None if is_synced else held.missing,
        )

    def _given_status(self, command: AssetCommand) -> str | None:
        return self._references.entry(Status, command.status).id if command.status else None

    def _status_on_return(self, asset: Asset, asset_type: str) -> str:
        missing, metamodel = asset.missing, self._draft.metamodel
        if missing is None or asset.status != missing.status:  # Never marked, or set by hand since.
            return asset.status
        wanted = self._options.restore_status or missing.restore
        if wanted == "PREVIOUS" and missing.previous_status in metamodel.types:
            return missing.previous_status
        return metamodel.first_status(asset_type)


def _for_existing(command: AssetCommand) -> AssetCommand:
    return replace(command, on_create_only=(), **dict.fromkeys(_FIELDS[name] for name in command.on_create_only))


def _tags(given: list[str]) -> tuple[str, ...]:
    return tuple(sorted({tag.strip() for tag in given} - {""}))
