"""A record is deleted only if its partner has a tombstone or is absent from a complete listing, the guard allows so
many deletions, a read by id confirms the absence, and the record holds no edit of its own."""

import msgspec

from chalicelib.cycles import guard
from chalicelib.cycles.marker import Thresholds
from chalicelib.integrations.records.progress import Held, Session, Steps
from chalicelib.integrations.records.reconciler import Reconciler
from chalicelib.integrations.records.side import SIDE_NAMES, Page
from chalicelib.integrations.records.store import encode

# The side and id of each record that is gone.
Gone = list[tuple[int, str]]


class _Sighting(msgspec.Struct, array_like=True):
    alive: list[str]
    tombstones: list[str]
    # It is a page of a complete listing.
    is_complete: bool


class Deletions:
    def __init__(self, session: Session, reconciler: Reconciler) -> None:
        self._session = session
        self._reconciler = reconciler
        self._settings, self._progress, self._store = session.settings, session.progress, session.journal.store
        self._blobs = self._store.ports.blobs
        self._watched = session.journal.mapping.sources if self._settings.deletes else ()

    def needs_listing(self, side: int) -> bool:
        return side in self._watched and not self._settings.sides[side].deleted

    def note(self, side: int, page: Page, is_complete: bool) -> None:
        if side not in self._watched:
            return
        number = self._progress.sightings[side]
        sighting = _Sighting([record.id for record in page.records], page.tombstones, is_complete)
        self._blobs.put(self._session.blob(f"seen/{side}.{number}"), encode(sighting))
        self._progress.sightings[side] += 1
        if page.cursor is None:
            # Now, before reading the other side creates records here that this listing lacks.
            self._blobs.put(self._session.blob(f"gone/{side}"), encode(self._gone_from(side)))

    def weigh(self) -> Steps:
        gone: Gone = []
        reasons = []
        for side in self._watched:
            missing, seen = msgspec.msgpack.decode(self._blobs.get(self._session.blob(f"gone/{side}")))
            ids = sorted(
                record_id for record_id, link in self._store.links_of(side, missing).items() if not link.deleted
            )
            gone += [(side, record_id) for record_id in ids]
            if reason := guard.excess(len(ids), self._store.state.links, seen, "records", self._thresholds()):
                reasons.append(f"{len(ids):,} records are gone from side {SIDE_NAMES[side]}, and {reason}")
        self._progress.held = Held("; ".join(reasons), len(gone)) if reasons else None
        if self._watched:
            self._blobs.put(self._session.blob("doomed"), encode(gone))
        if reasons and not self._session.journal.is_rehearsal:
            self._blobs.put(self._store.held_name(self._session.journal.job_id), encode(gone))
        yield from ()

    def delete(self) -> Steps:
        if self._watched and not self._progress.held:
            yield from self._delete(self._read(self._session.blob("doomed")))

    def approve(self, hold_id: str) -> Steps:
        yield from self._delete(self._read(self._store.held_name(hold_id)))
        self._store.state.held_by = None

    def _delete(self, gone: Gone) -> Steps:
        for batch in self._session.resumable(gone):
            for side in self._watched:
                self._reconciler.revisit(side, [record_id for at, record_id in batch if at == side], deleting=1 - side)
            yield

    def _gone_from(self, side: int) -> tuple[list[str], int]:
        """With how many records are taken to be there."""
        held_by = self._store.state.held_by
        # The watermark has passed the tombstones of an earlier hold.
        gone = (
            {record_id for at, record_id in self._read(self._store.held_name(held_by)) if at == side}
            if held_by
            else set()
        )
        alive: set[str] = set()
        for number in range(self._progress.sightings[side]):
            data = self._blobs.get(self._session.blob(f"seen/{side}.{number}"))
            sighting = msgspec.msgpack.decode(data, type=_Sighting)
            alive.update(sighting.alive)
            alive.difference_update(sighting.tombstones)
            gone.update(sighting.tombstones)
        if sighting.is_complete:
            return [record_id for record_id in self._store.linked_ids(side) if record_id not in alive], len(alive)
        linked = sum(not link.deleted for link in self._store.links_of(side, gone - alive).values())
        return list(gone - alive), len(alive) or self._store.state.links - linked

    def _thresholds(self) -> Thresholds:
        return msgspec.convert(msgspec.to_builtins(self._settings.hold or {}), Thresholds)

    def _read(self, name: str) -> Gone:
        return msgspec.msgpack.decode(self._blobs.get(name), type=Gone)
