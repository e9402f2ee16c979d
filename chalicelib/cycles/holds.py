"""The assets at stake in a hold."""

import msgspec

from chalicelib.catalog.layout import read_resources
from chalicelib.catalog.resources import Asset
from chalicelib.cycles.manifest_store import read_manifest
from chalicelib.cycles.marker import load_marker
from chalicelib.errors import NotFound
from chalicelib.ports import Ports
from chalicelib.ports.blobs import MissingBlob
from chalicelib.ports.documents import Conflict, retrying
from chalicelib.ports.paging import Sequenced, listed


def store_at_stake(ports: Ports, hold_id: str, assets: list[str]) -> None:
    ports.blobs.put(_blob(hold_id), msgspec.json.encode(assets))


def at_stake(ports: Ports, hold_id: str, sync_id: str | None) -> Sequenced[Asset]:
    """With the synchronization's id, less those that it has seen since."""
    try:
        ids = msgspec.json.decode(ports.blobs.get(_blob(hold_id)), type=list[str])
    except MissingBlob:
        raise NotFound(f"Job {hold_id} held no assets.") from None
    still_held = retrying(lambda: _held_now(ports, sync_id)) if sync_id else set(ids)

    def look_up(entries: list[tuple[int, str]]) -> list[Asset | None]:
        found = read_resources(ports, (asset_id for _, asset_id in entries))
        return [asset if isinstance(asset := found.get(asset_id), Asset) else None for _, asset_id in entries]

    entries = (entry for entry in enumerate(ids) if entry[1] in still_held)
    return listed(entries, lambda entry: f"{entry[0]:09}").join(look_up)


def _held_now(ports: Ports, sync_id: str) -> set[str]:
    marker = load_marker(ports.rows, sync_id)
    try:
        return read_manifest(ports.blobs, marker.manifest).held if marker else set()
    except MissingBlob:  # A running job has just replaced the manifest.
        raise Conflict from None


def _blob(hold_id: str) -> str:
    return f"jobs/{hold_id}/held"
