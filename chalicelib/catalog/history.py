"""A row's version names the part that wrote it, and each change names the version before: history is that chain."""

import re
from collections.abc import Callable, Iterator
from functools import lru_cache

import msgspec

from chalicelib.catalog.changesets import Change, Stamp, find_change, part_blob
from chalicelib.catalog.layout import own_key
from chalicelib.catalog.resources import Asset
from chalicelib.errors import Invalid, NotFound
from chalicelib.ports import Ports
from chalicelib.ports.blobs import Blobs, MissingBlob
from chalicelib.ports.paging import Ordered, Sequenced, scanned
from chalicelib.ports.rows import get

# A part's bytes by its version. Empty once retention has removed it.
PartReader = Callable[[str], bytes]

_VERSION = re.compile(r"[0-9a-f-]{36}/\d+")


class Revision(msgspec.Struct):
    version: str
    stamp: Stamp
    change: Change

    @property
    def job_id(self) -> str:
        return self.version.partition("/")[0]


def part_reader(blobs: Blobs) -> PartReader:
    """Neighbouring assets mostly share their parts, so the last few are kept."""

    @lru_cache(maxsize=8)
    def read(version: str) -> bytes:
        try:
            return blobs.get(part_blob(version))
        except MissingBlob:
            return b""

    return read


def revisions(parts: PartReader, resource_id: str, version: str | None) -> Iterator[Revision]:
    """From `version` backwards, as far as changesets are kept."""
    while version and (found := find_change(parts(version), resource_id)):
        yield Revision(version, *found)
        version = found[1].previous


def asset_history(ports: Ports, asset_id: str) -> Sequenced[Revision]:
    """The latest first. A removed asset has one too."""
    row, parts = get(ports.rows, own_key(asset_id)), part_reader(ports.blobs)
    if row is None:
        raise NotFound(f"There has never been an asset with id {asset_id[:100]}.")

    def read(after: str, _: int) -> Ordered[Revision]:
        if after and not _VERSION.fullmatch(after):
            raise Invalid("The cursor is not one of this history. Pass nextCursor as it came.")
        for revision in revisions(parts, asset_id, after or row.version):
            if revision.version != after and revision.change.kind and isinstance(revision.change.resource, Asset):
                yield revision.version, revision

    return scanned(read)


def synced_attributes(parts: PartReader, asset: Asset, version: str) -> set[str]:
    """The attribute types whose present values a synchronization wrote. The others are people's work."""
    synced: set[str] = set()
    for revision in revisions(parts, asset.id, version) if asset.attributes else ():
        old, new = (getattr(state, "attributes", {}) for state in (revision.change.before, revision.change.after))
        if revision.stamp.synced:
            synced |= {key for key, values in asset.attributes.items() if new.get(key) == values != old.get(key)}
        if len(synced) == len(asset.attributes):
            break
    return synced
