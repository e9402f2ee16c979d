"""Applies a Mapping command to a draft. A mapping is kept in the resource that it points at."""

from msgspec.structs import replace

from chalicelib.catalog.draft import Draft
from chalicelib.catalog.resources import Asset, Community, ComplexRelation, Domain, Mapping, Name
from chalicelib.errors import Invalid
from chalicelib.imports.commands import MappingCommand, MappingRef
from chalicelib.imports.complex_relations import find_complex_relation
from chalicelib.imports.references import Absent, References, valid_id

Target = Asset | Domain | Community | ComplexRelation

_MILLIS_DIGITS = 15


def apply_mapping(command: MappingCommand, references: References) -> None:
    draft, identifier = references.draft, command.identifier
    holder, held = _identified(references, identifier, command.external_system_id)
    target = _target(references, command) or holder
    system = identifier.external_system_id or command.external_system_id or (held and held.system)
    entity = identifier.external_entity_id or command.external_entity_id or (held and held.entity)
    if not (target and system and entity):
        raise Invalid("A new mapping needs an externalSystemId, an externalEntityId and the resource that it maps.")
    if holder and holder.id != target.id and not (identifier.id or identifier.external_system_id):
        raise Invalid("A command cannot change the resource that it identifies the mapping by.")
    mapping = _with_details(held or Mapping(system=system, entity=entity, last_sync_date=references.now), command)
    mapping = replace(mapping, system=system, entity=entity)
    if holder and holder.id != target.id:
        draft.put(replace(holder, mappings=tuple(other for other in holder.mappings if other != held)))
    # A resource has one mapping for each system.
    mappings = {other.system: other for other in target.mappings if other != held or other.system == system}
    draft.put(replace(target, mappings=tuple((mappings | {system: mapping}).values())))


def find_mapping(draft: Draft, key: Name | str) -> tuple[Target, Mapping] | None:
    """By external pair or by id."""
    holder_id = draft.snapshot.alias_target(key) if isinstance(key, str) else draft.holder(key)
    resource = draft.get(holder_id) if holder_id else None
    if not isinstance(resource, Target):
        return None
    return next(((resource, mapping) for mapping in resource.mappings if key in (mapping.id, mapping.name)), None)


def _with_details(mapping: Mapping, command: MappingCommand) -> Mapping:
    synced = command.last_sync_date
    if synced is not None and not (str(synced).isdecimal() and len(str(synced)) <= _MILLIS_DIGITS):
        raise Invalid(f"lastSyncDate takes milliseconds since 1970, not {str(synced)[:80]!r}.")
    given = {
        "url": command.external_entity_url or command.ext_entity_url,
        "description": command.description,
        "last_sync_date": None if synced is None else int(synced),
    }
    return replace(mapping, **{name: value for name, value in given.items() if value is not None})


def _identified(
    references: References, identifier: MappingRef, system: str | None
) -> tuple[Target | None, Mapping | None]:
    if holder := _target(references, identifier):
        candidates = [mapping for mapping in holder.mappings if system in (None, mapping.system)]
        if len(candidates) > 1:
            raise Invalid("The resource has several mappings. Say which with externalSystemId.")
        return holder, next(iter(candidates), None)
    key = references.key(identifier)
    if found := find_mapping(references.draft, key):
        return found
    if isinstance(key, str):
        raise Invalid(f"There is no mapping with id {key}. Identify a new one by its external pair.")
    return None, None


def _target(references: References, source: MappingCommand | MappingRef) -> Target | None:
    given = (source.dgc_id, source.asset, source.domain, source.community, source.complex_relation)
    if sum(ref is not None for ref in given) > 1:
        raise Invalid("A mapping names one of: dgcId, asset, domain, community, complexRelation.")
    if source.asset:
        return references.require(Asset, source.asset)
    if source.domain:
        return references.require(Domain, source.domain)
    if source.community:
        return references.require(Community, source.community)
    if source.complex_relation:
        found: object = find_complex_relation(references, source.complex_relation)
    elif source.dgc_id:
        found = references.draft.get(valid_id(source.dgc_id))
    else:
        return None
    if not isinstance(found, Target):
        raise Absent("The resource that the mapping points at does not exist. Add a command for it.")
    return found
