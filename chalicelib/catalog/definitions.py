"""Makes metamodel entries from their descriptions in the Core API: the bodies of its calls, or what its lists return.

Entries that arrive together may refer to each other in any order.
"""

from collections.abc import Collection, Sequence
from typing import Annotated, Any, get_args

import msgspec
from msgspec.structs import replace

from chalicelib.catalog.deletion import check_dropped_legs
from chalicelib.catalog.draft import Draft
from chalicelib.catalog.ids import derived_id, is_uuid
from chalicelib.catalog.metamodel import Metamodel, is_built_in, loosely, noun
from chalicelib.catalog.resources import (
    AnyType,
    AssetType,
    AttributeKind,
    AttributeType,
    ComplexRelationType,
    Direction,
    DomainType,
    Leg,
    RelationType,
    Status,
    User,
)
from chalicelib.errors import Invalid

Name = Annotated[str, msgspec.Meta(max_length=255)]
Number = Annotated[int, msgspec.Meta(ge=0, le=2**31 - 1)]

_KINDS: dict[str, type[AnyType]] = {kind.__name__: kind for kind in get_args(AnyType)}
_ATTRIBUTE_KINDS: dict[str, AttributeKind] = {
    kind.title().replace("_", "") + "AttributeType": kind for kind in get_args(AttributeKind)
}
# Stored values and the integrations rest on these.
_FIXED_WHEN_BUILT_IN = ("kind", "is_integer", "allowed_values", "source", "target", "parent_end", "legs")


class _Lenient(msgspec.Struct, kw_only=True, rename="camel", omit_defaults=True):
    pass


class Pointer(_Lenient):
    id: str


class LegDefinition(_Lenient, kw_only=True):
    role: Name
    id: str | None = None
    relation_type_id: str | None = None
    asset_type_id: str | None = None
    asset_type: Pointer | None = None
    min: Number | None = None
    max: Number | None = None
    minimum_occurrences: Number | None = None
    maximum_occurrences: Number | None = None


class Definition(_Lenient, kw_only=True):
    """Of any kind of entry. None leaves a field as it is. Where calls and lists spell a field differently, both do."""

    resource_type: str = ""
    id: str | None = None
    name: Name | None = None
    public_id: Name | None = None
    description: Annotated[str, msgspec.Meta(max_length=20_000)] | None = None
    aliases: list[str] = []
    parent_id: str | None = None
    parent: Pointer | None = None
    status_ids: list[str] | None = None
    statuses: list[Pointer] | None = None
    kind: AttributeKind | None = None
    allowed_values: tuple[str, ...] | None = None
    is_integer: bool | None = None
    # 0: no limit.
    max_cardinality: Number | None = None
    source_type_id: str | None = None
    source_type: Pointer | None = None
    target_type_id: str | None = None
    target_type: Pointer | None = None
    role: Name | None = None
    co_role: Name | None = None
    parent_end: Direction | None = None
    leg_types: list[LegDefinition] | None = None
    user_name: Name | None = None
    first_name: Name | None = None
    last_name: Name | None = None
    email_address: Name | None = None

    @property
    def entry_kind(self) -> type[AnyType]:
        kind = AttributeType if self.resource_type in _ATTRIBUTE_KINDS else _KINDS.get(self.resource_type)
        if kind is None:
            raise Invalid(f"{self.resource_type[:80]!r} is not a resourceType of the metamodel: {', '.join(_KINDS)}.")
        return kind

    @property
    def ids(self) -> list[str]:
        return [_uuid(text) for text in filter(None, (self.id, *self.aliases))]

    @property
    def label(self) -> str:
        return (self.user_name or self.name or "").strip()


def define(metamodel: Metamodel, definitions: Sequence[Definition], *, only_new: bool = False) -> list[AnyType]:
    """An entry for each definition: a new one, or the one with its id or its name, changed.

    An id that differs from that of the entry so named becomes an alias. With `only_new`, only a built-in entry may
    be matched so: the caller cannot know that we have it under another id.
    """
    known, entries = metamodel, dict[int, AnyType]()
    # Renames come first, since one may free a name. A relation type is named after its ends, so it comes last.
    stages = [_stage(metamodel, definition) for definition in definitions]
    for stage in sorted(set(stages)):
        taken: dict[tuple[type, str], AnyType] = {}
        for position in (at for at, own in enumerate(stages) if own == stage):
            entries[position] = _identified(known, definitions[position], only_new, taken)
        known = known.with_types(entries.values())
    described = [_described(known, known.types[entries[at].id], given) for at, given in enumerate(definitions)]
    _check_no_loop(known.with_types(described), described)
    return described


def put_types(draft: Draft, entries: Collection[AnyType]) -> None:
    """What follows on the same draft sees them."""
    draft.snapshot.load(entry.id for entry in entries)
    for entry in entries:
        if (held := draft.get(entry.id)) and type(held) is not type(entry):
            raise Invalid(f"The id {entry.id} already belongs to a resource of the kind {noun(type(held))}.")
        if isinstance(held, ComplexRelationType) and isinstance(entry, ComplexRelationType):
            check_dropped_legs(draft.snapshot.ports, held, entry)
        draft.put(entry)
    draft.metamodel = draft.metamodel.with_types(entries)


def _stage(metamodel: Metamodel, definition: Definition) -> int:
    if definition.entry_kind is RelationType:
        return 2
    return 0 if any(map(metamodel.by_id, definition.ids)) else 1


def _identified(known: Metamodel, given: Definition, only_new: bool, taken: dict[tuple[type, str], AnyType]) -> AnyType:
    """The entry with its ids and name. `taken` holds the names given out since `known` was made."""
    kind, ids = given.entry_kind, given.ids
    held = next(filter(None, map(known.by_id, ids)), None)
    if held and (only_new or type(held) is not kind):
        raise Invalid(f"The id {ids[0]} already belongs to the {noun(type(held))} {held.name!r}.")
    name = _name(known, given, held)
    namesake = taken.get((kind, loosely(name))) or _namesake(known, given, name)
    if namesake and only_new and not (ids and is_built_in(namesake)):
        raise Invalid(f"There is already a {noun(kind)} {namesake.name!r}, with id {namesake.id}.")
    if held and namesake and namesake.id != held.id and kind is not RelationType:
        name = held.name
    entry = held or namesake or _blank(kind, ids[0] if ids else _spare_id(known, kind, name, given), name)
    aliases = tuple(alias for alias in dict.fromkeys([*entry.aliases, *ids]) if alias != entry.id)
    entry = replace(entry, name=name if held else entry.name, aliases=aliases)
    if kind is not RelationType:
        taken[kind, loosely(entry.name)] = entry
    return entry


def _name(known: Metamodel, given: Definition, held: AnyType | None) -> str:
    source, target = _id_in(given.source_type_id, given.source_type), _id_in(given.target_type_id, given.target_type)
    if given.entry_kind is not RelationType:
        name = given.label or (held.name if held else "")
        if not name:
            raise Invalid(f"A new {noun(given.entry_kind)} needs a name.")
        return name
    role = given.role
    if isinstance(held, RelationType):
        if is_built_in(held):
            return held.name
        source, role, target = source or held.source, role or held.role, target or held.target
    if not (source and role and target):
        raise Invalid("A new relation type needs a sourceTypeId, a role and a targetTypeId.")
    return f"{known.require(AssetType, source).name} {role} {known.require(AssetType, target).name}"


def _namesake(known: Metamodel, given: Definition, name: str) -> AnyType | None:
    kind = given.entry_kind
    named: AnyType | None = known.find(kind, name)
    # A built-in entry answers to its first name too, but does not keep others from taking it.
    if named and loosely(named.name) != loosely(name):
        named = None
    if isinstance(named, RelationType) and not is_built_in(named) and (given.id or named.co_role != given.co_role):
        named = None
    return named or (known.find(kind, f"PUBLIC_ID:{given.public_id}") if given.public_id else None)


def _spare_id(known: Metamodel, kind: type, name: str, given: Definition) -> str:
    """Derived from the name, so that two callers who add the same entry at once collide."""
    spare = derived_id(kind.__name__, loosely(name) + (given.co_role or ""))
    while spare in known.types:
        spare = derived_id(spare, name)
    return spare


def _blank(kind: type[AnyType], entry_id: str, name: str) -> AnyType:
    required = {field.name: "" for field in msgspec.structs.fields(kind) if field.required}
    fields: dict[str, Any] = required | {"id": entry_id, "name": name}
    return kind(**fields)


def _described(known: Metamodel, entry: AnyType, given: Definition) -> AnyType:
    fields = {"public_id": given.public_id, "description": given.description} | _own_fields(known, entry, given)
    fields = {name: value for name, value in fields.items() if value is not None}
    if given.max_cardinality is not None and isinstance(entry, AttributeType):
        fields["max_cardinality"] = given.max_cardinality or None
    if is_built_in(entry):
        fields = {name: value for name, value in fields.items() if name not in _FIXED_WHEN_BUILT_IN}
    elif isinstance(entry, AttributeType) and entry.created_on and fields.get("kind", entry.kind) != entry.kind:
        raise Invalid(f"{entry.name!r} holds {entry.kind} values, and that cannot change. Add another attribute type.")
    return replace(entry, **fields)


def _own_fields(known: Metamodel, entry: AnyType, given: Definition) -> dict[str, Any]:
    def resolved(kind: type[AnyType], text: str | None, pointer: Pointer | None = None) -> str | None:
        return known.require(kind, found).id if (found := _id_in(text, pointer)) else None

    match entry:
        case AssetType():
            statuses = [status.id for status in given.statuses] if given.statuses is not None else given.status_ids
            status_ids = dict.fromkeys(known.require(Status, status).id for status in statuses or ())
            parent = resolved(AssetType, given.parent_id, given.parent) or entry.parent
            return {
                "parent": parent or (None if is_built_in(entry) else known.require(AssetType, "PUBLIC_ID:Asset").id),
                "statuses": None if statuses is None else tuple(status_ids),
            }
        case DomainType():
            return {"parent": resolved(DomainType, given.parent_id, given.parent)}
        case AttributeType():
            kind = given.kind or _ATTRIBUTE_KINDS.get(given.resource_type)
            return {"kind": kind, "allowed_values": given.allowed_values, "is_integer": given.is_integer}
        case RelationType():
            return {"role": given.role, "co_role": given.co_role, "parent_end": given.parent_end} | {
                "source": resolved(AssetType, given.source_type_id, given.source_type),
                "target": resolved(AssetType, given.target_type_id, given.target_type),
            }
        case ComplexRelationType():
            if not (given.leg_types or entry.legs):
                raise Invalid(f"The complex relation type {entry.name!r} needs legTypes.")
            return {"legs": tuple(_leg(known, entry, leg) for leg in given.leg_types or ()) or None}
        case User():
            return {"first_name": given.first_name, "last_name": given.last_name, "email": given.email_address}
    return {}


def _leg(known: Metamodel, entry: ComplexRelationType, given: LegDefinition) -> Leg:
    asset_type = known.require(AssetType, _id_in(given.asset_type_id, given.asset_type) or "").id
    # Import files name a leg by its relation type.
    leg_id = given.relation_type_id or given.id or derived_id(entry.id, given.role + asset_type)
    least = next((number for number in (given.min, given.minimum_occurrences) if number is not None), 1)
    most = given.max or given.maximum_occurrences or None
    return Leg(id=_uuid(leg_id), role=given.role, asset_type=asset_type, min=least, max=most)


def _check_no_loop(known: Metamodel, entries: Sequence[AnyType]) -> None:
    for entry in entries:
        if isinstance(entry, AssetType | DomainType) and entry.parent and entry.id in known.lineage(entry.parent):
            raise Invalid(f"{entry.name!r} cannot be a subtype of itself or of one of its own subtypes.")


def _id_in(text: str | None, pointer: Pointer | None) -> str | None:
    return text or (pointer.id if pointer else None)


def _uuid(text: str) -> str:
    if not is_uuid(text):
        raise Invalid(f"{text[:80]!r} is not a UUID.")
    return text.lower()
