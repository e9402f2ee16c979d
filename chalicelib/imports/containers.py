"""Applies Community and Domain commands to a draft."""

from msgspec.structs import replace

from chalicelib.catalog.draft import Draft
from chalicelib.catalog.resources import COMMUNITIES, Community, Domain, DomainType
from chalicelib.errors import Invalid
from chalicelib.imports.characteristics import Characteristics
from chalicelib.imports.commands import CommunityCommand, DomainCommand
from chalicelib.imports.references import References


def apply_community(command: CommunityCommand, references: References, characteristics: Characteristics) -> None:
    place = references.place(Community, command.identifier, command.name, COMMUNITIES)
    held = place.existing or Community(id=place.id, name=place.name)
    parent = references.container(command.parent) if command.parent else held.parent
    _check_no_loop(references.draft, place.id, parent)
    references.draft.put(
        replace(
            held,
            name=place.name,
            mappings=place.mappings,
            parent=parent,
            description=held.description if command.description is None else command.description,
            responsibilities=characteristics.responsibilities(held.responsibilities, command.responsibilities or {}),
        )
    )


def apply_domain(command: DomainCommand, references: References, characteristics: Characteristics) -> None:
    community = references.container(command.community) if command.community else None
    place = references.place(Domain, command.identifier, command.name, community)
    held = place.existing
    if command.type and not (held and command.on_create_only):
        domain_type = references.entry(DomainType, command.type).id
    elif held:
        domain_type = held.type
    else:
        raise Invalid(f"The new domain {place.name!r} needs a type.")
    held = held or Domain(id=place.id, name=place.name, community=place.scope, type=domain_type)
    references.draft.put(
        replace(
            held,
            name=place.name,
            community=place.scope,
            mappings=place.mappings,
            type=domain_type,
            description=held.description if command.description is None else command.description,
            responsibilities=characteristics.responsibilities(held.responsibilities, command.responsibilities or {}),
        )
    )


def _check_no_loop(draft: Draft, community: str, parent: str | None) -> None:
    passed = {community}
    while parent is not None:
        if parent in passed:
            raise Invalid("A community cannot lie inside itself or one of its own subcommunities.")
        passed.add(parent)
        above = draft.get(parent)
        parent = above.parent if isinstance(above, Community) else None
