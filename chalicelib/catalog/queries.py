"""Reading the catalog for people and clients. Lists come from indexes, which on AWS may lag a moment."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Literal, TypeVar

from chalicelib.catalog import layout
from chalicelib.catalog.ids import partition_of
from chalicelib.catalog.layout import CONTAINER, DISPLAY_NAME, EDGE, KIND, STATUS, TYPE, StoredRelation
from chalicelib.catalog.metamodel import noun
from chalicelib.catalog.relations import PLACE, RelationKey, keys_of
from chalicelib.catalog.resources import Asset, Community, Domain, Stored
from chalicelib.errors import NotFound
from chalicelib.ports import Ports
from chalicelib.ports.paging import Sequenced, indexed, ranged, union
from chalicelib.ports.rows import Row, Selection

R = TypeVar("R", bound=Stored)
MatchMode = Literal["START", "END", "ANYWHERE", "EXACT"]


@dataclass(frozen=True)
class NameMatch:
    """EXACT minds letter case; the searches do not."""

    text: str = ""
    mode: MatchMode = "ANYWHERE"

    def fits(self, *names: str) -> bool:
        if self.is_exact:
            return self.text in names
        return any(self.substring in f"{EDGE}{name.casefold()}{EDGE}" for name in names)

    @property
    def is_exact(self) -> bool:
        return self.mode == "EXACT" and bool(self.text)

    @property
    def substring(self) -> str:
        if self.is_exact or not self.text:
            return ""
        return EDGE * (self.mode == "START") + self.text.casefold() + EDGE * (self.mode == "END")


@dataclass(frozen=True)
class AssetFilter:
    """None accepts any."""

    name: NameMatch = NameMatch()
    domains: Collection[str] | None = None
    types: Collection[str] | None = None
    statuses: Collection[str] | None = None
    tags: Collection[str] = ()
    descending: bool = False

    def fits(self, asset: Asset) -> bool:
        facets = ((asset.domain, self.domains), (asset.type, self.types), (asset.status, self.statuses))
        return (
            all(accepted is None or value in accepted for value, accepted in facets)
            and self.name.fits(asset.name, asset.display_name)
            and (not self.tags or any(tag in asset.tags for tag in self.tags))
        )


@dataclass(frozen=True)
class Related:
    """A relation with both its ends."""

    stored: StoredRelation
    source: Asset
    target: Asset


def get_resource(ports: Ports, kind: type[R], resource_id: str) -> R:
    resource = layout.read_resources(ports, [resource_id.lower()]).get(resource_id.lower())
    if not isinstance(resource, kind):
        raise NotFound(f"There is no {noun(kind)} with id {resource_id[:100]}.")
    return resource


def resources(ports: Ports, kind: type[R], selection: Selection) -> Sequenced[R]:
    def decode(rows: list[Row]) -> list[R | None]:
        return [found if isinstance(found := layout.resource_in(ports, row), kind) else None for row in rows]

    return indexed(ports.rows, selection).join(decode)


def pointed_at(ports: Ports, kind: type[R], selection: Selection) -> Sequenced[tuple[Row, R]]:
    """Pointer rows, each with its resource. The caller checks that the resource still has what is pointed at."""

    def look_up(rows: list[Row]) -> list[tuple[Row, R] | None]:
        found = layout.read_resources(ports, (row.body.decode() for row in rows))
        return [(row, held) if isinstance(held := found.get(row.body.decode()), kind) else None for row in rows]

    return indexed(ports.rows, selection).join(look_up)


def find_assets(ports: Ports, wanted: AssetFilter) -> Sequenced[Asset]:
    """In order of full name."""
    descending = wanted.descending
    if wanted.name.is_exact:
        by_name = Selection({KIND: ["asset"]}, layout.name_order(wanted.name.text), descending=descending)
        by_display_name = Selection(
            {DISPLAY_NAME: [layout.display_name_facet(wanted.name.text)]}, descending=descending
        )
        sources = [resources(ports, Asset, _narrowed(selection, wanted)) for selection in (by_name, by_display_name)]
        return union(sources, descending).filter(wanted.fits)
    if wanted.tags:
        selections = [Selection({KIND: [layout.tag_facet(tag)]}, descending=descending) for tag in wanted.tags]
        tagged = union((pointed_at(ports, Asset, selection) for selection in selections), descending)
        return tagged.map(lambda found: found[1]).filter(wanted.fits)
    # A search reads the whole of an index, and only the first has the text at hand; a domain is smaller still.
    is_wide = wanted.domains is None and (wanted.name.substring or (wanted.types is None and wanted.statuses is None))
    first = {KIND: ["asset"]} if is_wide else {}
    return resources(ports, Asset, _narrowed(Selection(first, "", wanted.name.substring, descending), wanted))


def find_domains(
    ports: Ports, name: NameMatch, communities: Collection[str] | None = None, types: Collection[str] | None = None
) -> Sequenced[Domain]:
    given = {CONTAINER: communities, TYPE: types}
    facets = {facet: [layout.inner_facet(value) for value in values] for facet, values in given.items() if values}
    return _named(ports, Domain, name, facets or {KIND: ["domain"]})


def find_communities(
    ports: Ports, name: NameMatch, parent: str | None = None, descending: bool = False
) -> Sequenced[Community]:
    facets = {CONTAINER: [layout.subcommunity_facet(parent)]} if parent else {KIND: ["community"]}
    return _named(ports, Community, name, facets, descending)


def with_subcommunities(ports: Ports, community: str) -> set[str]:
    found, level = {community}, {community}
    while level:
        below = resources(
            ports, Community, Selection({CONTAINER: [layout.subcommunity_facet(above) for above in level]})
        )
        level = {child.id for child in below} - found
        found |= level
    return found


def relations_of(ports: Ports, resource_id: str, key: RelationKey | None = None) -> Sequenced[StoredRelation]:
    """Strongly consistent. Pass it through `with_ends` before showing it."""
    rows = ranged(ports.rows, partition_of(resource_id), key.prefix if key else PLACE)
    # A relation from an asset to itself has both its rows here.
    return (rows if key else rows.filter(_is_not_echo)).map(_relation)


def relations_by_type(ports: Ports, types: Collection[str]) -> Sequenced[StoredRelation]:
    return indexed(ports.rows, Selection({KIND: types})).map(_relation)


def with_ends(ports: Ports, relations: Sequenced[StoredRelation]) -> Sequenced[Related]:
    """Leaves out a relation that has an end that is gone, or is a leg of a complex relation."""

    def look_up(found: list[StoredRelation]) -> list[Related | None]:
        ends = layout.read_resources(ports, (end for s in found for end in (s.relation.source, s.relation.target)))
        pairs = ((stored, ends.get(stored.relation.source), ends.get(stored.relation.target)) for stored in found)
        return [
            Related(stored, source, target) if isinstance(source, Asset) and isinstance(target, Asset) else None
            for stored, source, target in pairs
        ]

    return relations.join(look_up)


def _relation(row: Row) -> StoredRelation:
    return layout.decode_relation(row.body)


def _is_not_echo(row: Row) -> bool:
    relation = _relation(row).relation
    return relation.source != relation.target or row.key[1].startswith(keys_of(relation.type)[0].prefix)


def _narrowed(selection: Selection, wanted: AssetFilter) -> Selection:
    given = {CONTAINER: wanted.domains, STATUS: wanted.statuses, TYPE: wanted.types}
    facets = {**selection.facets, **{facet: values for facet, values in given.items() if values is not None}}
    return Selection(facets, selection.order_prefix, selection.containing, selection.descending)


def _named(
    ports: Ports, kind: type[R], name: NameMatch, facets: Mapping[int, Collection[str]], descending: bool = False
) -> Sequenced[R]:
    prefix = layout.name_order(name.text) if name.is_exact else ""
    found = resources(ports, kind, Selection(facets, prefix, name.substring, descending))
    return found.filter(lambda resource: name.fits(getattr(resource, "name", ""))) if name.is_exact else found
