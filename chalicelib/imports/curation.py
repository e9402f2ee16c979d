"""What a curator does by hand, on a draft, under the rules that imports follow.

Types and statuses are given by id or by name. Run these through `jobs.edits.edit`.
"""

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from chalicelib.catalog.draft import Draft
from chalicelib.catalog.relations import Relation, relation_key
from chalicelib.catalog.resources import (
    Asset,
    AssetType,
    AttributeType,
    Community,
    Domain,
    Governed,
    RelationType,
    Status,
    UserGroup,
    Value,
)
from chalicelib.catalog.values import Scalar, as_given
from chalicelib.errors import Invalid, NotFound
from chalicelib.imports.characteristics import Characteristics, check_ends
from chalicelib.imports.commands import AssetRef, AttributeValue, Holder, Options, TypeRef
from chalicelib.imports.references import References


def change_asset(
    draft: Draft,
    asset_id: str,
    *,
    name: str | None = None,
    display_name: str | None = None,
    domain: str | None = None,
    asset_type: str | None = None,
    status: str | None = None,
) -> Asset:
    """What is not given stays."""
    held, metamodel = draft.require(Asset, asset_id), draft.metamodel
    asset = replace(
        held,
        name=held.name if name is None else name,
        display_name=display_name or held.display_name,
        domain=draft.require(Domain, domain).id if domain else held.domain,
        type=metamodel.require(AssetType, asset_type).id if asset_type else held.type,
        status=metamodel.require(Status, status).id if status else held.status,
    )
    draft.put(asset)
    if asset.type != held.type:
        _check_relations(draft, asset.id)
    return asset


def set_attribute(draft: Draft, asset_id: str, attribute_type: str, values: Sequence[Scalar]) -> Asset:
    """Replaces the values of one type. No values, or only empty ones, clear it."""
    held = draft.require(Asset, asset_id)
    given = {attribute_type: [AttributeValue(values=list(values))]}
    draft.put(asset := replace(held, attributes=_characteristics(draft).attributes(held.attributes, given)))
    return asset


def store_values(draft: Draft, asset_id: str, entry: AttributeType, values: Sequence[Value]) -> Asset:
    """As `set_attribute`, for values that already have their type."""
    given = [item for value in values for item in as_given(entry, value)]
    return set_attribute(draft, asset_id, entry.id, given)


def set_relations(draft: Draft, asset_id: str, key: str, others: Iterable[str]) -> None:
    """Makes these the assets listed under a relation key, spelt as in an import."""
    refs = [AssetRef(id=draft.require(Asset, other).id) for other in others]
    _characteristics(draft).relate(draft.require(Asset, asset_id), {key: refs})


def set_responsibility(draft: Draft, resource_id: str, role: str, holders: Iterable[str]) -> Governed:
    """Makes these users and groups the holders of the role on an asset, a domain or a community."""
    held = draft.get(resource_id)
    if not isinstance(held, Asset | Domain | Community):
        raise NotFound(f"There is no asset, domain or community with id {resource_id[:100]}.")
    given = [
        Holder(user_group=TypeRef(id=one)) if draft.metamodel.find(UserGroup, one) else Holder(user=TypeRef(id=one))
        for one in holders
    ]
    responsibilities = _characteristics(draft).responsibilities(held.responsibilities, {role: given})
    draft.put(changed := replace(held, responsibilities=responsibilities))
    return changed


def set_tags(draft: Draft, asset_id: str, tags: Iterable[str]) -> Asset:
    asset = replace(draft.require(Asset, asset_id), tags=tuple(sorted({tag.strip() for tag in tags} - {""})))
    draft.put(asset)
    return asset


def add_relation(draft: Draft, relation_type: str, source_id: str, target_id: str) -> Relation:
    entry = draft.metamodel.require(RelationType, relation_type)
    source, target = draft.require(Asset, source_id), draft.require(Asset, target_id)
    check_ends(draft.metamodel, entry, source, target)
    key = relation_key(entry.id, "TARGET")
    if draft.relations.has(source.id, key, target.id):
        raise Invalid(f"{source.name!r} already {entry.role} {target.name!r}.")
    draft.relate(source.id, key, [target.id])
    return key.relation(source.id, target.id)


def remove_relation(draft: Draft, relation: Relation) -> None:
    source = draft.require(Asset, relation.source)
    draft.unrelate(source.id, relation_key(relation.type, "TARGET"), [relation.target])


def remove_asset(draft: Draft, asset_id: str) -> None:
    """With its attributes, relations and mappings. What it contains stays."""
    draft.remove(draft.require(Asset, asset_id).id)


def _check_relations(draft: Draft, asset_id: str) -> None:
    ends = draft.relations.all_of(asset_id)
    draft.snapshot.load(other for _, other in ends)
    for key, other in ends:
        relation, entry = key.relation(asset_id, other), draft.metamodel.find(RelationType, key.type)
        source, target = draft.get(relation.source), draft.get(relation.target)
        if entry and isinstance(source, Asset) and isinstance(target, Asset):
            check_ends(draft.metamodel, entry, source, target)


def _characteristics(draft: Draft) -> Characteristics:
    return Characteristics(References(draft, draft.snapshot.ports.millis()), Options())
