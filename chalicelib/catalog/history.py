"""A row's version names the part that wrote it, and each change names the version before: history is that chain."""

from collections.abc import Iterator

import msgspec

from chalicelib.catalog.changesets import Change, part_blob
from chalicelib.ports.blobs import Blobs, MissingBlob


class Revision(msgspec.Struct):
    version: str
    at: int
    by: str
    change: Change

    @property
    def job_id(self) -> str:
        return self.version.partition("/")[0]


class _SplitPart(msgspec.Struct):
    at: int
    by: str
    changes: list[msgspec.Raw]


def revisions(blobs: Blobs, resource_id: str, version: str | None) -> Iterator[Revision]:
    """From `version` backwards, as far as changesets are kept."""
    opening = b'{"id":"%s"' % resource_id.encode()
    while version:
        try:
            part = msgspec.json.decode(blobs.get(part_blob(version)), type=_SplitPart)
        except MissingBlob:
            return
        raw = next((raw for raw in part.changes if memoryview(raw)[: len(opening)] == opening), None)
        if raw is None:  # The part only reserved this id for a name.
            return
        change = msgspec.json.decode(raw, type=Change)
        yield Revision(version, part.at, part.by, change)
        version = change.previous
