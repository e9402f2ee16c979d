"""The catalog as it would be. Imports, finalizations, edits and undo all work on a draft, which writes nothing.

`changes()` is the net difference from what was read. Names stay unique within a draft.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Container, Iterable
from itertools import count
from typing import TypeVar

from msgspec.structs import replace

from chalicelib.catalog.changesets import Change, Claim, content
from chalicelib.catalog.draft_relations import DraftRelations
from chalicelib.catalog.ids import derived_id
from chalicelib.catalog.metamodel import Metamodel, load_metamodel, noun
from chalicelib.catalog.relations import EVERY_COMMAND, Relation, RelationKey
from chalicelib.catalog.resources import EXTERNAL, MAX_NAME_LENGTH, Community, Domain, Name, Resource, Stored
from chalicelib.catalog.snapshot import Snapshot
from chalicelib.errors import Invalid, NotFound
from chalicelib.ports import Ports

R = TypeVar("R", bound=Stored)

# A resource's new names are claimed in one transaction.
MAX_NAMES = 50


class Draft:
    def __init__(
        self,
        ports: Ports,
        metamodel: Metamodel | None = None,
        *,
        snapshot: Snapshot | None = None,
        gone: Container[str] = (),
    ) -> None:
        """Relations to the resources in `gone` are left out: an earlier draft of the same changeset removed them."""
        self.metamodel = metamodel or load_metamodel(ports)
        self.snapshot = snapshot or Snapshot(ports, self.metamodel)
        self.relations = DraftRelations(self.snapshot, gone)
        # For each resource, the mask of commands that the draft's changes concern, even if later reversed.
        self.touched: dict[str, int] = {}
        self.on_touch: Callable[[str, int], None] | None = None
        # Whether a community or domain has given up a name.
        self.containers_renamed = False
        self._changed: dict[str, Resource | None] = {}
        self._holders: dict[Name, str | None] = {}
        self._neighbours: dict[str, tuple[Relation, ...]] = {}

    def get(self, resource_id: str) -> Resource | None:
        if resource_id in self._changed:
            return self._changed[resource_id]
        if resource_id not in self.snapshot.resources:
            self.snapshot.load([resource_id])
        return self.snapshot.resources[resource_id]

    def require(self, kind: type[R], resource_id: str) -> R:
        resource = self.get(resource_id)
        if not isinstance(resource, kind):
            raise NotFound(f"There is no {noun(kind)} with id {resource_id}.")
        return resource

    def holder(self, name: Name) -> str | None:
        """The id of the resource that has this name."""
        if name in self._holders:
            return self._holders[name]
        if name not in self.snapshot.holders:
            self.snapshot.load_names([name])
        return self.snapshot.holders[name]

    def new_id(self, name: Name) -> str:
        """The id derived from the name, unless a renamed resource still has that."""
        slot = self.snapshot.slots.get(name) or derived_id(*name)
        if self.get(slot) is None:
            return slot
        return next(spare for number in count() if self.get(spare := derived_id(slot, str(number))) is None)

    def put(self, resource: Resource) -> None:
        """Raises Invalid, changing nothing, if another resource has one of its names."""
        old = self.get(resource.id)
        if old is not None and old == resource:
            return
        old_names, names = old.names() if old else (), resource.names()
        if names != old_names:
            self._rename(resource, old_names, names)
        self._changed[resource.id] = resource
        if old is None or content(old) != content(resource):
            self._touch(resource.id, EVERY_COMMAND)

    def remove(self, resource_id: str) -> None:
        """With its relations."""
        resource = self.get(resource_id)
        if resource is None:
            return
        for key, other in self.relations.all_of(resource_id):
            self.unrelate(resource_id, key, [other])
        self._holders.update(dict.fromkeys(resource.names()))
        self._changed[resource_id] = None
        self._touch(resource_id, EVERY_COMMAND)

    def relate(self, holder: str, key: RelationKey, others: Iterable[str]) -> None:
        """The change is reported, and written, with `holder`."""
        for other in others:
            if not self.relations.has(holder, key, other):
                self.flip(holder, key, other, True)

    def unrelate(self, holder: str, key: RelationKey, others: Collection[str]) -> None:
        for other in others:
            if self.relations.has(holder, key, other):
                self.flip(holder, key, other, False)

    def flip(self, holder: str, key: RelationKey, other: str, present: bool) -> None:
        """For a caller that knows the relation to be in the opposite state."""
        self.relations.flip(holder, key, other, present)
        self._touch(holder, key.bit)
        self._touch(other, key.opposite.bit)

    def changes(self, at: int, by: str) -> list[Change]:
        gained: defaultdict[str, list[Relation]] = defaultdict(list)
        lost: defaultdict[str, list[Relation]] = defaultdict(list)
        for relation, (holder, present) in self.relations.flipped.items():
            (gained if present else lost)[holder].append(relation)
        changes = []
        for resource_id in {**self._changed, **gained, **lost}:
            after, before = self.get(resource_id), self.snapshot.resources[resource_id]
            change = Change(
                resource_id,
                before,
                after,
                self.snapshot.versions.get(resource_id),
                tuple(gained.get(resource_id, ())),
                tuple(lost.get(resource_id, ())),
                self._claims(before, after) if after else (),
                self._neighbours.get(resource_id, ()),
            )
            if before != after or (after and (change.gained or change.lost)):
                change.after = _stamped(change, at, by)
                changes.append(change)
        return changes

    def _touch(self, resource_id: str, mask: int) -> None:
        self.touched[resource_id] = self.touched.get(resource_id, 0) | mask
        if self.on_touch:
            self.on_touch(resource_id, mask)

    def _rename(self, resource: Resource, old_names: tuple[Name, ...], names: tuple[Name, ...]) -> None:
        if len(names) > MAX_NAMES:
            raise Invalid(f"A resource can have at most {MAX_NAMES - 1} mappings.")
        for name in names:
            if not name[1].strip() or len(name[1]) > MAX_NAME_LENGTH:
                raise Invalid(f"A name must not be blank or longer than {MAX_NAME_LENGTH:,} characters.")
            if self.holder(name) not in (None, resource.id):
                what = "external id" if name[0].startswith(EXTERNAL) else f"{noun(type(resource))} name"
                raise Invalid(f"The {what} {name[1]!r} is already taken, by {self.holder(name)}.")
        for name in names:
            self._holders[name] = resource.id
        if old_names and (released := set(old_names).difference(names)):
            self._holders.update(dict.fromkeys(released))
            self.containers_renamed |= isinstance(resource, Community | Domain)
            ends = self.relations.all_of(resource.id)
            self._neighbours[resource.id] = tuple(key.relation(resource.id, other) for key, other in ends)
            for key, other in ends:
                self._touch(other, key.opposite.bit)

    def _claims(self, before: Resource | None, after: Resource) -> tuple[Claim, ...]:
        held = before.names() if before else ()
        claims: tuple[Claim, ...] = ()
        for name in after.names():
            if name not in held:
                if name not in self.snapshot.slots:
                    self.snapshot.load_names([name])
                slot_is_written = self._changed.get(self.snapshot.slots[name]) is not None
                if claim := self.snapshot.claim(name, after.id, slot_is_written):
                    claims += (claim,)
        return claims


def _stamped(change: Change, at: int, by: str) -> Resource | None:
    after = change.after
    if after is None or change.kind is None:
        return after
    if change.before is None and not after.created_on:
        return replace(after, created_on=at, created_by=by, modified_on=at, modified_by=by)
    return replace(after, modified_on=at, modified_by=by)
