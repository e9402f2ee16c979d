"""Relations, and the key under which one end lists the other."""

from functools import cache

from msgspec import Struct
from xxhash import xxh3_64_hexdigest

from chalicelib.catalog.ids import member_id
from chalicelib.catalog.resources import Direction

PLACE = "r"

# A mask says which commands of an asset a change concerns: all of them, or those that list certain relation keys.
# Keys may share a bit, which costs a needless replan and nothing else.
EVERY_COMMAND = 1
_KEY_BITS = 62


class Relation(Struct, frozen=True, array_like=True, gc=False, order=True):
    type: str
    source: str
    target: str

    @property
    def id(self) -> str:
        return member_id(self.source, f"relation{self.type}{self.target}")

    def seen_from(self, end: str) -> tuple["RelationKey", str]:
        """The key under which that end lists the other, and the other."""
        targets, sources = keys_of(self.type)
        return (targets, self.target) if end == self.source else (sources, self.source)


class RelationKey:
    """A relation type with the role of the listed assets. There is one instance of each: see `relation_key`."""

    __slots__ = ("bit", "direction", "opposite", "prefix", "type")
    opposite: "RelationKey"

    def __init__(self, relation_type: str, direction: Direction) -> None:
        digest = xxh3_64_hexdigest(f"{relation_type}:{direction}".encode())
        self.type = relation_type
        self.direction = direction
        self.prefix = PLACE + digest
        self.bit = 2 << int(digest, 16) % _KEY_BITS

    def relation(self, lister: str, listed: str) -> Relation:
        if self.direction == "TARGET":
            return Relation(self.type, lister, listed)
        return Relation(self.type, listed, lister)


_interned: dict[str, tuple[RelationKey, RelationKey]] = {}


@cache
def keys_of(relation_type: str) -> tuple[RelationKey, RelationKey]:
    """The key that lists targets, then the one that lists sources."""
    targets, sources = RelationKey(relation_type, "TARGET"), RelationKey(relation_type, "SOURCE")
    targets.opposite, sources.opposite = sources, targets
    # Two threads can both miss the cache; they must still end up with the same pair.
    return _interned.setdefault(relation_type, (targets, sources))


def relation_key(relation_type: str, direction: Direction) -> RelationKey:
    return keys_of(relation_type)[direction == "SOURCE"]
