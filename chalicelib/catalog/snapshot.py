"""The stored catalog as one piece of planning reads it: strongly consistent, in bulk, each row once."""

from collections.abc import Iterable

from chalicelib.catalog import layout
from chalicelib.catalog.changesets import Claim
from chalicelib.catalog.ids import derived_id
from chalicelib.catalog.metamodel import Metamodel
from chalicelib.catalog.resources import EXTERNAL, Name, Resource
from chalicelib.ports import Ports


class Snapshot:
    def __init__(self, ports: Ports, metamodel: Metamodel) -> None:
        self.ports = ports
        # Every id asked for; None where there is no resource.
        self.resources: dict[str, Resource | None] = dict.fromkeys(metamodel.versions) | metamodel.types
        # Only ids that have a row, tombstones included.
        self.versions = dict(metamodel.versions)
        # Every name asked for, with the id of the resource that has it.
        self.holders: dict[Name, str | None] = {}
        # Every name asked for, with the id derived from it.
        self.slots: dict[Name, str] = {}
        self._aliases: dict[str, tuple[str | None, str | None]] = {}

    def load(self, ids: Iterable[str]) -> None:
        keys = {layout.own_key(wanted): wanted for wanted in ids if wanted not in self.resources}
        if not keys:
            return
        rows = self.ports.rows.get_many(keys)
        self.resources.update(dict.fromkeys(keys.values()))
        for key, row in rows.items():
            self.resources[keys[key]] = layout.resource_in(self.ports, row)
            self.versions[keys[key]] = row.version

    def load_names(self, names: Iterable[Name]) -> None:
        slots = {name: derived_id(*name) for name in dict.fromkeys(names) if name not in self.holders}
        self.slots.update(slots)
        self.load(slot for name, slot in slots.items() if not name[0].startswith(EXTERNAL))
        aliased = {}
        for name, slot in slots.items():
            if slot not in self.versions and slot in self.resources:
                self.holders[name] = None
            elif self._has(slot, name):
                self.holders[name] = slot
            else:
                aliased[name] = slot
        self._load_aliases(aliased.values())
        self.load(target for slot in aliased.values() if (target := self._aliases[slot][0]))
        for name, slot in aliased.items():
            # An alias is never released: it counts only while its target still has the name.
            target = self._aliases[slot][0]
            self.holders[name] = target if target and self._has(target, name) else None

    def alias_target(self, slot: str) -> str | None:
        """The resource that last claimed the name from which this id is derived. It may have given it up."""
        self._load_aliases([slot])
        return self._aliases[slot][0]

    def claim(self, name: Name, resource_id: str, slot_is_written: bool) -> Claim | None:
        """What must be written with the resource so that nobody else can take the name at the same moment."""
        slot = self.slots[name]
        untouched = slot not in self.versions and slot in self.resources
        if untouched and slot == resource_id:
            return None
        if untouched:
            return Claim(slot, None, reserve=not slot_is_written)
        self._load_aliases([slot])
        return Claim(slot, self._aliases[slot][1], reserve=False)

    def _has(self, resource_id: str, name: Name) -> bool:
        resource = self.resources.get(resource_id)
        return resource is not None and name in resource.names()

    def _load_aliases(self, slots: Iterable[str]) -> None:
        keys = {layout.alias_key(slot): slot for slot in slots if slot not in self._aliases}
        rows = self.ports.rows.get_many(keys) if keys else {}
        for key, slot in keys.items():
            self._aliases[slot] = (rows[key].body.decode(), rows[key].version) if key in rows else (None, None)
