"""What changes add up to, as a flat table of counts that a job can carry.

A key is a kind of asset change, such as `missing`, or `RESOURCE_TYPE/category id/counter` for the import summary.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator

from msgspec.structs import replace

from chalicelib.catalog.changesets import Change, content
from chalicelib.catalog.resources import Asset, Community, ComplexRelation, Domain, Governed, Mapped, Resource

KINDS = ("added", "updated", "missing", "restored", "removed")
_RESOURCE_TYPES = {Asset: "ASSET", Domain: "DOMAIN", Community: "COMMUNITY", ComplexRelation: "COMPLEX_RELATION"}

Count = tuple[str, ...]


def tally(changes: Iterable[Change]) -> Counter[str]:
    counts: list[Count] = []
    # A first load adds many assets of a few shapes, and a finalization removes them, so each shape is counted once.
    shapes: Counter[object] = Counter()
    examples: dict[object, Change] = {}
    for change in changes:
        asset = change.after if change.before is None else change.before if change.after is None else None
        if isinstance(asset, Asset) and not asset.responsibilities:
            values, relations = asset.attributes, [relation.type for relation in change.gained + change.lost]
            shape = (
                asset is change.after,
                asset.type,
                len(asset.mappings),
                *values,
                *map(len, values.values()),
                *relations,
            )
            shapes[shape] += 1
            examples[shape] = change
        else:
            counts += _counts(change)
    totals = Counter(counts)
    for alike, times in shapes.items():
        for count in _counts(examples[alike]):
            totals[count] += times
    return Counter({"/".join(count): number for count, number in totals.items()})


def _counts(change: Change) -> Iterator[Count]:
    kind, before, after = change.kind, change.before, change.after
    resource = after or before
    if kind is None or not isinstance(resource, Mapped):
        return
    if isinstance(resource, Asset):
        yield (kind,)
        yield from (("RELATION", relation.type, "added") for relation in change.gained)
        yield from (("RELATION", relation.type, "removed") for relation in change.lost)
    counter = kind if kind in ("added", "removed") else "updated"
    if counter != "updated" or _own_fields(before) != _own_fields(after) or isinstance(resource, ComplexRelation):
        yield _RESOURCE_TYPES[type(resource)], getattr(resource, "type", ""), counter
    yield from _characteristic_counts(before, after)


def _own_fields(resource: Resource | None) -> object:
    """Without what the summary counts under other headings."""
    if isinstance(resource, Governed):
        return replace(content(resource), mappings=(), responsibilities={})
    return resource


def _characteristic_counts(before: Resource | None, after: Resource | None) -> Iterator[Count]:
    old, new = getattr(before, "attributes", {}), getattr(after, "attributes", {})
    for attribute_type in old.keys() | new.keys() if old != new else ():
        if (was := old.get(attribute_type, ())) != (now := new.get(attribute_type, ())):
            yield from _differences("ATTRIBUTE", attribute_type, was, now)
    old, new = getattr(before, "responsibilities", {}), getattr(after, "responsibilities", {})
    for role in old.keys() | new.keys() if old != new else ():
        was, now = set(old.get(role, ())), set(new.get(role, ()))
        yield from [("RESPONSIBILITY", role, "added")] * len(now - was)
        yield from [("RESPONSIBILITY", role, "removed")] * len(was - now)
    if (old := getattr(before, "mappings", ())) != (new := getattr(after, "mappings", ())):
        yield from _differences("MAPPING", "", old, new)


def _differences(resource_type: str, category: str, old: Collection[object], new: Collection[object]) -> list[Count]:
    """A value that takes another's place counts as one update."""
    came, went = len(set(new) - set(old)), len(set(old) - set(new))
    replaced = min(came, went)
    counters = ["updated"] * replaced + ["added"] * (came - replaced) + ["removed"] * (went - replaced)
    return [(resource_type, category, counter) for counter in counters]


def kinds_in(counts: dict[str, int]) -> dict[str, int]:
    return {kind: counts.get(kind, 0) for kind in KINDS}


def describe(counts: dict[str, int]) -> str:
    said = [f"{number:,} {kind}" for kind, number in kinds_in(counts).items() if number]
    return f"Assets: {', '.join(said)}." if said else "No asset changed."
