from chalicelib.api.http import Reply
from chalicelib.api.routes.syncs import abandon_cycle
from chalicelib.console import states
from chalicelib.console.health import sync_health
from chalicelib.console.visit import Visit, page, redirect
from chalicelib.cycles.listing import find_cycles, find_markers
from chalicelib.cycles.marker import RESERVED_PREFIX
from chalicelib.jobs.listing import find_jobs
from chalicelib.jobs.syncs import require_marker
from chalicelib.ports.paging import Paging

_HOLDS_SHOWN = 5
_JOBS_SHOWN = 6
_LINES = 25


@page("GET", "/")
def overview(visit: Visit) -> Reply:
    ports = visit.ports
    own_ids = find_markers(ports).filter(lambda marker: not marker.sync_id.startswith(RESERVED_PREFIX))
    markers = visit.page_of(own_ids, "syncs", _LINES)
    syncs = [sync_health(ports, marker) for marker in markers.results]
    jobs = find_jobs(ports).page(Paging(_JOBS_SHOWN)).results
    return visit.show(
        "overview.html",
        held=find_markers(ports, held=True).page(Paging(_HOLDS_SHOWN)),
        failures=[health for health in syncs if health.badge in (states.FAILED, states.WITH_ERRORS)],
        markers=markers,
        syncs=syncs,
        jobs=jobs,
        live=not all(job.is_finished for job in jobs),
    )


@page("GET", "/syncs/{sync_id}")
def synchronization(visit: Visit, sync_id: str) -> Reply:
    marker = require_marker(visit.ports, sync_id)
    return visit.show(
        "sync.html",
        marker=marker,
        health=sync_health(visit.ports, marker),
        cycles=visit.page_of(find_cycles(visit.ports, marker)),
        outcomes=states.CYCLES,
        may_abandon=visit.may(abandon_cycle, sync_id) and not sync_id.startswith(RESERVED_PREFIX),
    )


@page("POST", "/syncs/{sync_id}")
def abandon(visit: Visit, sync_id: str) -> Reply:
    return redirect(visit.url("activities", visit.api(abandon_cycle, sync_id).id))
