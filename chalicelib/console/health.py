"""One line of the overview for each thing that syncs."""

from dataclasses import dataclass
from datetime import datetime

from chalicelib.console import states
from chalicelib.console.charts import BARS, Bar, bars
from chalicelib.console.states import Badge, job_badge
from chalicelib.cycles.listing import find_cycles
from chalicelib.cycles.marker import Cycle, Marker
from chalicelib.jobs.job import Job
from chalicelib.jobs.listing import find_jobs
from chalicelib.jobs.syncs import queue_of
from chalicelib.ports import Ports
from chalicelib.ports.paging import Paging


@dataclass(frozen=True)
class Health:
    name: str
    badge: Badge
    last: Job | None
    # Of the latest cycle or run.
    counts: dict[str, int] | None
    bars: list[Bar]
    tracked: int | None = None
    next_run: datetime | None = None


def sync_health(ports: Ports, marker: Marker) -> Health:
    cycles = find_cycles(ports, marker).page(Paging(BARS)).results
    jobs = find_jobs(ports, queue=queue_of(marker.sync_id)).page(Paging(BARS)).results
    last = next((job for job in jobs if not job.is_simulation), None)
    latest = cycles[0] if cycles else None
    return Health(
        marker.sync_id,
        _sync_badge(marker, last, latest),
        last,
        latest.counts if latest else None,
        bars([cycle.counts for cycle in cycles]),
        latest.tracked if latest else None,
    )


def _sync_badge(marker: Marker, last: Job | None, cycle: Cycle | None) -> Badge:
    if marker.hold:
        return states.HELD
    if last and not last.is_finished:
        return states.RUNNING
    if last and job_badge(last) in (states.FAILED, states.WITH_ERRORS):
        return job_badge(last)
    if marker.gaps or (cycle and cycle.outcome != "complete" and not (last and last.type == "APPROVAL")):
        return states.INCOMPLETE
    return states.HEALTHY if cycle else states.OPEN
