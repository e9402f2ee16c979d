"""What deleting a community, a domain or a type takes, so that nothing is left pointing at what is gone."""

from collections.abc import Collection, Iterator
from itertools import islice

from chalicelib.catalog import layout, queries
from chalicelib.catalog.changesets import PART_CHANGES
from chalicelib.catalog.draft import Draft
from chalicelib.catalog.metamodel import Metamodel, is_built_in, noun
from chalicelib.catalog.queries import AssetFilter, NameMatch
from chalicelib.catalog.resources import (
    Asset,
    AssetType,
    Community,
    ComplexRelation,
    ComplexRelationType,
    Domain,
    DomainType,
    RelationType,
    Role,
    Status,
    Type,
    User,
    UserGroup,
)
from chalicelib.errors import Busy, Invalid
from chalicelib.ports import Ports
from chalicelib.ports.paging import Sequenced, listed


def removals(ports: Ports, containers: Collection[str]) -> Iterator[Draft]:
    """Drafts to apply one after another: the assets a part at a time, and the containers once none is left.

    The indexes say where to look. What is removed is decided from the rows themselves.
    """
    is_empty = False
    while not is_empty:
        is_empty, doomed = True, _doomed(ports, containers)
        found = (asset.id for inner in doomed for asset in queries.find_assets(ports, AssetFilter(domains=[inner])))
        while chunk := list(islice(found, PART_CHANGES)):
            draft = Draft(ports)
            draft.snapshot.load(chunk)
            inside = [held.id for held in map(draft.get, chunk) if isinstance(held, Asset) and held.domain in doomed]
            if inside:
                is_empty = False
                yield _removing(draft, inside)
    yield _removing(Draft(ports), doomed)


def _doomed(ports: Ports, containers: Collection[str]) -> set[str]:
    """The containers, and the communities and domains within them."""
    doomed = set(layout.read_resources(ports, containers))
    communities = {below for container in doomed for below in queries.with_subcommunities(ports, container)}
    domains = {domain.id for domain in queries.find_domains(ports, NameMatch(), communities)} if doomed else set()
    parents = {
        held.id: held.parent if isinstance(held, Community) else held.community
        for held in layout.read_resources(ports, communities | domains).values()
        if isinstance(held, Community | Domain)
    }
    while below := {inner for inner, parent in parents.items() if parent in doomed} - doomed:
        doomed |= below
    return doomed


def _removing(draft: Draft, ids: Collection[str]) -> Draft:
    draft.snapshot.load(ids)
    draft.relations.load((resource_id, None) for resource_id in ids)
    for resource_id in ids:
        draft.remove(resource_id)
    return draft


def check_unused(ports: Ports, metamodel: Metamodel, entry: Type) -> None:
    """No index finds the values of an attribute type: see `attribute_holders`."""
    if is_built_in(entry):
        raise Invalid(f"The {noun(type(entry))} {entry.name!r} is built in, and cannot be deleted.")
    for other in metamodel.types.values():
        if entry.id in _referred_to(other):
            raise in_use(entry, f"the {noun(type(other))} {other.name!r}")
    for user in islice(_users(ports, entry), 1):
        raise in_use(entry, repr(user))


def check_dropped_legs(ports: Ports, held: ComplexRelationType, changed: ComplexRelationType) -> None:
    kept = {leg.id for leg in changed.legs}
    for leg in (leg for leg in held.legs if leg.id not in kept):
        for stored in islice(queries.relations_by_type(ports, [leg.id]), 1):
            raise Busy(
                f"The leg {leg.role!r} of {held.name!r} is used by the complex relation {stored.relation.source}, "
                "so it stays. Change or delete that first."
            )


def attribute_holders(ports: Ports) -> list[Sequenced[Asset] | Sequenced[ComplexRelation]]:
    return [queries.find_assets(ports, AssetFilter()), queries.find_complex_relations(ports)]


def in_use(entry: Type, user: str) -> Busy:
    return Busy(f"The {noun(type(entry))} {entry.name!r} is used by {user}, so it stays. Change or delete that first.")


def _referred_to(entry: Type) -> list[str | None]:
    match entry:
        case AssetType():
            return [entry.parent, *entry.statuses]
        case DomainType():
            return [entry.parent]
        case RelationType():
            return [entry.source, entry.target]
        case ComplexRelationType():
            return [leg.asset_type for leg in entry.legs]
    return []


def _users(ports: Ports, entry: Type) -> Sequenced[str]:
    """The names of the resources that use it."""
    ids = [entry.id]
    match entry:
        case AssetType() | Status():
            wanted = AssetFilter(types=ids) if isinstance(entry, AssetType) else AssetFilter(statuses=ids)
            return queries.find_assets(ports, wanted).map(lambda asset: asset.name)
        case DomainType():
            return queries.find_domains(ports, NameMatch(), types=ids).map(lambda domain: domain.name)
        case RelationType():
            return queries.with_ends(ports, queries.relations_by_type(ports, ids)).map(lambda found: found.source.name)
        case ComplexRelationType():
            return queries.find_complex_relations(ports, entry.id).map(lambda found: found.id)
        case Role():
            return queries.find_responsibilities(ports, roles=ids).map(lambda found: found.resource.name)
        case User() | UserGroup():
            return queries.find_responsibilities(ports, holders=ids).map(lambda found: found.resource.name)
    return listed([], str)
