"""The types, statuses, roles and users that resources refer to: built-in ones, overlaid by stored ones."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from importlib.resources import files
from secrets import token_hex
from typing import TypeVar

import msgspec

from chalicelib.catalog.layout import METAMODEL, resource_in
from chalicelib.catalog.relations import RelationKey, relation_key
from chalicelib.catalog.resources import AnyType, AssetType, ComplexRelationType, DomainType, Leg, RelationType, Type
from chalicelib.errors import Invalid
from chalicelib.ports import Ports
from chalicelib.ports.rows import Row, get

T = TypeVar("T", bound=Type)

MISSING_FROM_SOURCE = "00000000-0000-0000-0000-000000005066"
_CANDIDATE = "00000000-0000-0000-0000-000000005008"
_EPOCH = ("store", "epoch")
_MADE_UP = "5707c7a4-"


class Metamodel:
    def __init__(self, types: Iterable[AnyType], versions: Mapping[str, str], epoch: str) -> None:
        # Changes whenever a name may have come to mean something else, which voids every fingerprint.
        self.epoch = epoch
        # Of the rows of stored types, tombstones included.
        self.versions = versions
        self.types = {entry.id: entry for entry in types}
        self.legs: dict[str, Leg] = {leg.id: leg for entry in self.all(ComplexRelationType) for leg in entry.legs}
        self._aliases = {alias: entry for entry in self.types.values() for alias in entry.aliases}
        # Later ones win: a name means the first entry that has it now, or else the built-in one that had it.
        claims = [*(entry for entry in built_in_types() if entry.id in self.types), *reversed(self.types.values())]
        self._names: dict[tuple[type, str], AnyType] = {
            (type(entry), entry.name): self.types[entry.id] for entry in claims
        }
        self._public_ids: dict[tuple[type, str], AnyType] = {
            (type(entry), entry.public_id): self.types[entry.id] for entry in claims if entry.public_id
        }
        self._loose_names: dict[tuple[type, str], list[AnyType]] = {}
        for entry in self.types.values():
            self._loose_names.setdefault((type(entry), loosely(entry.name)), []).append(entry)
        self._lineages: dict[str, tuple[str, ...]] = {}

    def with_types(self, entries: Iterable[AnyType]) -> "Metamodel":
        """As it would be once these are stored."""
        return Metamodel([*self.types.values(), *entries], self.versions, self.epoch)

    def by_id(self, text: str) -> AnyType | None:
        as_id = text.strip().lower()
        return self.types.get(as_id) or self._aliases.get(as_id)

    def stored_id(self, text: str) -> str:
        """For a filter: an alias as the id that rows hold, and an unknown id as one that matches nothing."""
        return entry.id if (entry := self.by_id(text)) else text

    def shown_id(self, type_id: str) -> str:
        """Where we made a built-in entry's id up, callers get back the one that they gave it."""
        entry = self.types.get(type_id)
        return entry.aliases[0] if entry and entry.aliases and type_id.startswith(_MADE_UP) else type_id

    def all(self, kind: type[T]) -> Iterator[T]:
        return (entry for entry in self.types.values() if isinstance(entry, kind))

    def find(self, kind: type[T], id_or_name: str) -> T | None:
        """By id, else by name. Letter case and stray spaces matter only where they tell two names apart."""
        entry = self.by_id(id_or_name) or self._names.get((kind, id_or_name))
        if entry is None and id_or_name.startswith("PUBLIC_ID:"):
            entry = self._public_ids.get((kind, id_or_name.removeprefix("PUBLIC_ID:")))
        if entry is None and len(alike := self._loose_names.get((kind, loosely(id_or_name)), [])) == 1:
            entry = alike[0]
        return entry if isinstance(entry, kind) else None

    def require(self, kind: type[T], id_or_name: str) -> T:
        entry = self.find(kind, id_or_name)
        if entry is None:
            raise Invalid(
                f"There is no {noun(kind)} {id_or_name[:300]!r}. Check the spelling, or add it with "
                f"POST /rest/2.0/{collection_of(kind)} or `stocktake metamodel import`."
            )
        return entry

    def name_of(self, type_id: str) -> str:
        """The id itself for a type that has since been deleted."""
        if entry := self.types.get(type_id):
            return entry.name
        return self.legs[type_id].role if type_id in self.legs else type_id

    def lineage(self, type_id: str) -> tuple[str, ...]:
        """The type, its parent, and so on up."""
        if type_id not in self._lineages:
            line = [type_id]
            while isinstance(entry := self.types.get(line[-1]), AssetType | DomainType) and entry.parent not in line:
                if entry.parent is None:
                    break
                line.append(entry.parent)
            self._lineages[type_id] = tuple(line)
        return self._lineages[type_id]

    def with_subtypes(self, type_ids: Iterable[str]) -> set[str]:
        wanted = set(type_ids)
        return wanted | {type_id for type_id in self.types if not wanted.isdisjoint(self.lineage(type_id))}

    def first_status(self, asset_type: str) -> str:
        for type_id in self.lineage(asset_type):
            if isinstance(entry := self.types.get(type_id), AssetType) and entry.statuses:
                return entry.statuses[0]
        return _CANDIDATE

    def child_keys(self) -> list[RelationKey]:
        """The keys under which an asset lists what it contains."""
        return [
            relation_key(entry.id, entry.parent_end).opposite for entry in self.all(RelationType) if entry.parent_end
        ]


def loosely(name: str) -> str:
    return " ".join(name.split()).casefold()


def noun(kind: type) -> str:
    """`AssetType` as people say it: asset type."""
    return "".join(f" {letter.lower()}" if letter.isupper() else letter for letter in kind.__name__).strip()


def collection_of(kind: type) -> str:
    """Its path in the Core API."""
    name = kind.__name__
    return name[0].lower() + name[1:] + ("es" if name.endswith("s") else "s")


def is_built_in(entry: Type) -> bool:
    return entry.id in _built_in_ids()


@cache
def _built_in_ids() -> frozenset[str]:
    return frozenset(entry.id for entry in built_in_types())


@cache
def built_in_types() -> tuple[AnyType, ...]:
    return msgspec.json.decode((files(__package__) / "builtin.json").read_bytes(), type=tuple[AnyType, ...])


_latest: Metamodel | None = None


def load_metamodel(ports: Ports) -> Metamodel:
    """One read while nothing has changed."""
    global _latest
    row = get(ports.rows, _EPOCH)
    epoch = row.version if row else ""
    metamodel = _latest
    if metamodel is None or metamodel.epoch != epoch:
        rows = ports.rows.ranges([(METAMODEL, "")])
        stored = [entry for row in rows if isinstance(entry := resource_in(ports, row), Type)]
        metamodel = _latest = Metamodel([*built_in_types(), *stored], {row.key[1]: row.version for row in rows}, epoch)
    return metamodel


def begin_epoch(ports: Ports) -> None:
    ports.rows.write_many([Row(_EPOCH, b"", token_hex(8))])
