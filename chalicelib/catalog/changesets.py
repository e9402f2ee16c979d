"""A changeset is plain data: each change with its before and after, stored in parts before any is applied.

Reports, history, recovery and undo all read this one object.
"""

from collections.abc import Iterator, Sequence
from typing import Literal

import msgspec
from msgspec.structs import replace

from chalicelib.catalog.relations import Relation
from chalicelib.catalog.resources import Asset, Community, ComplexRelation, Domain, Resource, Type
from chalicelib.ports.blobs import Blobs

PART_CHANGES = 5000
ChangeKind = Literal["added", "updated", "missing", "restored", "removed"]


class Claim(msgspec.Struct, array_like=True, gc=False):
    """Points a name at a resource whose id is not the one derived from it."""

    slot: str
    alias_version: str | None
    # Nothing was ever stored under the derived id. A tombstone there sends lookups on to the alias.
    reserve: bool


class Change(msgspec.Struct, omit_defaults=True, gc=False):
    id: str
    before: Resource | None = None
    after: Resource | None = None
    # The version of the row that this replaces.
    previous: str | None = None
    gained: tuple[Relation, ...] = ()
    lost: tuple[Relation, ...] = ()
    claims: tuple[Claim, ...] = ()
    # When the resource gives up a name: its relations, whose other ends may list it by that name.
    neighbours: tuple[Relation, ...] = ()

    @property
    def resource(self) -> Resource:
        resource = self.after or self.before
        assert resource is not None
        return resource

    @property
    def kind(self) -> ChangeKind | None:
        """None when only the owners changed, which is nothing a person would see."""
        before, after = self.before, self.after
        if before is None:
            return "added"
        if after is None:
            return "removed"
        if isinstance(before, Asset) and isinstance(after, Asset) and before.missing != after.missing:
            return "missing" if after.missing else "restored"
        return "updated" if self.gained or self.lost or content(before) != content(after) else None

    @property
    def shifts_meaning(self) -> bool:
        """Whether a command that names none of this resource's assets may now do something else."""
        if isinstance(self.resource, Type):
            return True
        if isinstance(self.before, Community | Domain):
            return self.after is None or not set(self.before.names()) <= set(self.after.names())
        return False


def content(resource: Resource) -> Resource:
    """The resource without its bookkeeping."""
    if isinstance(resource, Asset):
        return replace(resource, created_on=0, created_by="", modified_on=0, modified_by="", owners=())
    return replace(resource, created_on=0, created_by="", modified_on=0, modified_by="")


class Stamp(msgspec.Struct, frozen=True, omit_defaults=True):
    at: int
    by: str
    # Made by a synchronization, not by hand.
    synced: bool = False


class Part(msgspec.Struct):
    """Stored as lines of JSON, the stamp first, so that one change can be found without decoding the rest."""

    stamp: Stamp
    changes: list[Change]


class Changeset(msgspec.Struct, omit_defaults=True):
    """Where a changeset's parts are and how far applying has come. It is kept in its job."""

    id: str
    parts: int = 0
    applied: int = 0
    # Parts in which some changes lost to another writer and did not happen.
    voided: list[int] = []
    # What the applied changes add up to: see `tally`.
    tally: dict[str, int] = {}

    def add(self, blobs: Blobs, changes: Sequence[Change], stamp: Stamp) -> None:
        # What assets depend on gets parts of its own, so that applying can stop if one of those is lost.
        for alike in _stages(changes):
            for start in range(0, len(alike), PART_CHANGES):
                blobs.put(part_blob(self.version(self.parts)), _encode([stamp, *alike[start : start + PART_CHANGES]]))
                self.parts += 1

    def version(self, part: int) -> str:
        """What the part's rows carry as their version."""
        return f"{self.id}/{part}"

    def changes_in(self, blobs: Blobs, part: int) -> list[Change]:
        changes = read_part(blobs, self.version(part)).changes
        if part not in self.voided:
            return changes
        void = set(msgspec.json.decode(blobs.get(void_blob(self.version(part)))))
        return [change for change in changes if change.id not in void]

    def applied_changes(self, blobs: Blobs) -> Iterator[Change]:
        for part in range(self.applied):
            yield from self.changes_in(blobs, part)


def _stages(changes: Sequence[Change]) -> tuple[list[Change], ...]:
    """Containers come before their assets, and go after them."""
    coming, contents, going = stages = list[Change](), list[Change](), list[Change]()
    for change in changes:
        if type(change.after or change.before) in (Asset, ComplexRelation):
            contents.append(change)
        else:
            (coming if change.after else going).append(change)
    return stages


def part_blob(version: str) -> str:
    return f"changesets/{version}"


def void_blob(version: str) -> str:
    return f"changesets/{version}.void"


_encode = msgspec.json.Encoder().encode_lines
_changes = msgspec.json.Decoder(Change)


def read_part(blobs: Blobs, version: str) -> Part:
    data = blobs.get(part_blob(version))
    return Part(_stamp_in(data), _changes.decode_lines(memoryview(data)[data.index(b"\n") :]))


def find_change(data: bytes, resource_id: str) -> tuple[Stamp, Change] | None:
    start = data.find(b'\n{"id":"%s"' % resource_id.encode()) + 1
    return (_stamp_in(data), _changes.decode(data[start : data.index(b"\n", start)])) if start else None


def _stamp_in(data: bytes) -> Stamp:
    return msgspec.json.decode(data[: data.index(b"\n")], type=Stamp)
