"""Opening a store: its format version, and what every new one starts with."""

from uuid import uuid4

from chalicelib.catalog.changesets import Changeset, Stamp
from chalicelib.catalog.draft import Draft
from chalicelib.catalog.metamodel import begin_epoch
from chalicelib.catalog.resources import COMMUNITIES, Community, Domain, DomainType
from chalicelib.catalog.writer import apply_next_part
from chalicelib.errors import Invalid
from chalicelib.ports import Ports
from chalicelib.ports.rows import Row, Swap, get

FORMAT = 1
FORMAT_KEY = ("store", "format")

# Import files written for Collibra assume that these exist.
_COMMUNITY = "Data Governance Council"
_DOMAIN = "New Data Assets"


def open_store(ports: Ports) -> None:
    row = get(ports.rows, FORMAT_KEY)
    if row is None:
        _furnish(ports)
        ports.rows.swap_many([[Swap(FORMAT_KEY, None, Row(FORMAT_KEY, b"%d" % FORMAT, "1"))]])
    elif int(row.body) > FORMAT:
        raise Invalid(
            f"This store has format {int(row.body)} and this Stocktake reads up to {FORMAT}, so it was not opened. "
            "Upgrade Stocktake."
        )


def _furnish(ports: Ports) -> None:
    """Safe to repeat, and to run in two processes at once."""
    begin_epoch(ports)
    draft = Draft(ports)
    community = draft.holder((COMMUNITIES, _COMMUNITY))
    if community is None:
        draft.put(Community(id=(community := draft.new_id((COMMUNITIES, _COMMUNITY))), name=_COMMUNITY))
    if draft.holder((community, _DOMAIN)) is None:
        domain_type = draft.metamodel.require(DomainType, "Data Asset Domain").id
        draft.put(Domain(id=draft.new_id((community, _DOMAIN)), name=_DOMAIN, community=community, type=domain_type))
    changeset, now = Changeset(str(uuid4())), ports.millis()
    changeset.add(ports.blobs, draft.changes(now, "system"), Stamp(now, "system"))
    while changeset.applied < changeset.parts:
        apply_next_part(ports, changeset, None)
