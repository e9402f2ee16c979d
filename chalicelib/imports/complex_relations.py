"""Applies a Complex Relation command to a draft."""

from msgspec.structs import replace

from chalicelib.catalog.metamodel import loosely
from chalicelib.catalog.relations import relation_key
from chalicelib.catalog.resources import Asset, ComplexRelation, ComplexRelationType, Leg
from chalicelib.errors import Invalid
from chalicelib.imports.characteristics import Characteristics
from chalicelib.imports.commands import ComplexRelationCommand, ComplexRelationRef, Options, Relations
from chalicelib.imports.references import References

# Leg id to the ids of its assets.
Legs = dict[str, list[str]]


def apply_complex_relation(
    command: ComplexRelationCommand, references: References, characteristics: Characteristics, options: Options
) -> None:
    draft, identifier = references.draft, command.identifier
    identifying = _legs(references, identifier.relations or {})
    given = _legs(references, command.relations or {}, command.as_stored)
    if identifying.keys() & given.keys():
        raise Invalid("A leg that identifies the complex relation cannot be among its relations too.")
    held = find_complex_relation(references, identifier) or _new(command, references, identifying)
    legs = {leg.id: leg for leg in draft.metamodel.require(ComplexRelationType, held.type).legs}
    if stray := (identifying | given).keys() - legs.keys():
        raise Invalid(f"{draft.metamodel.name_of(held.type)!r} has no leg {min(stray)}.")
    attributes = characteristics.attributes(held.attributes, command.attributes or {}, command.as_stored)
    draft.put(replace(held, attributes=attributes))
    for leg_id, assets in (identifying | given).items():
        key = relation_key(leg_id, "TARGET")
        draft.relate(held.id, key, assets)
        if options.relations_action == "REPLACE":
            draft.unrelate(held.id, key, sorted(set(draft.relations.listed(held.id, key)) - set(assets)))
    for leg in () if command.as_stored else legs.values():
        count = len(draft.relations.listed(held.id, relation_key(leg.id, "TARGET")))
        if not leg.takes(count):
            raise Invalid(f"The leg {leg.role!r} takes {leg.min} to {leg.max or 'any number of'} assets, not {count}.")


def find_complex_relation(references: References, identifier: ComplexRelationRef) -> ComplexRelation | None:
    if not identifier.relations:
        return references.find(ComplexRelation, identifier)
    if identifier != ComplexRelationRef(relations=identifier.relations):
        raise Invalid("A complex relation is identified by one of: an id, an external pair, or its relations.")
    draft, legs = references.draft, _legs(references, identifier.relations)
    ends = [(relation_key(leg, "SOURCE"), asset) for leg, assets in legs.items() for asset in assets]
    if not ends:
        raise Invalid("The relations that identify a complex relation must name an asset.")
    candidates = set.intersection(*(set(draft.relations.listed(asset, key)) for key, asset in ends))
    matches = [
        found
        for candidate in sorted(candidates)
        if isinstance(found := draft.get(candidate), ComplexRelation)
        and all(set(draft.relations.listed(candidate, relation_key(leg, "TARGET"))) == set(legs[leg]) for leg in legs)
    ]
    if len(matches) > 1:
        raise Invalid(f"These legs match {len(matches)} complex relations. Identify it by id or by external pair.")
    return matches[0] if matches else None


def _new(command: ComplexRelationCommand, references: References, identifying: Legs) -> ComplexRelation:
    if command.complex_relation_type is None:
        raise Invalid("A new complex relation needs a complexRelationType.")
    kind = references.entry(ComplexRelationType, command.complex_relation_type).id
    if identifying:
        legs = repr(sorted((leg, sorted(assets)) for leg, assets in identifying.items()))
        return ComplexRelation(id=references.draft.new_id((kind, legs)), type=kind)
    key = references.key(command.identifier)
    if isinstance(key, str):
        return ComplexRelation(id=key, type=kind)
    mapping = references.mapping(command.identifier)
    return ComplexRelation(id=references.draft.new_id((kind, mapping.id)), type=kind, mappings=(mapping,))


def _legs(references: References, given: Relations, as_stored: bool = False) -> Legs:
    metamodel = references.draft.metamodel
    legs: Legs = {}
    for text, refs in given.items():
        leg = _leg(references, text)
        for asset in (references.require(Asset, ref) for ref in refs):
            if leg.asset_type not in metamodel.lineage(asset.type) and not as_stored:
                expected = metamodel.name_of(leg.asset_type)
                raise Invalid(f"The leg {leg.role!r} takes assets of type {expected}, which {asset.name!r} is not.")
            legs.setdefault(leg.id, []).append(asset.id)
        legs.setdefault(leg.id, [])
    return legs


def _leg(references: References, text: str) -> Leg:
    """By id, or spelt out as type, role, an empty co-role and asset type."""
    metamodel, bare = references.draft.metamodel, loosely(text).removesuffix(":target")
    for kind in metamodel.all(ComplexRelationType):
        for leg in kind.legs:
            parts = [loosely(part) for part in (kind.name, leg.role, "", metamodel.name_of(leg.asset_type))]
            if bare in (leg.id, "/".join(parts), ":".join(parts)):
                return leg
    raise Invalid(f"No complex relation type has the leg {text!r}. GET /rest/2.0/complexRelationTypes lists them.")
