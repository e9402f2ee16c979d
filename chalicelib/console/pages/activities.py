"""Jobs: their progress, their errors and what they changed."""

from collections import Counter

from chalicelib.api.http import Reply
from chalicelib.api.routes.jobs import cancel_job
from chalicelib.api.routes.review import UndoBody, undo
from chalicelib.catalog.readable import readable
from chalicelib.catalog.tally import kinds_in
from chalicelib.console.visit import Visit, page, redirect, unknown_action
from chalicelib.cycles.marker import load_marker
from chalicelib.jobs.job import Job, load_job
from chalicelib.jobs.listing import changes_of, children_of, find_jobs
from chalicelib.jobs.steps.importing import read_errors
from chalicelib.jobs.syncs import queue_of
from chalicelib.ports.paging import listed


@page("GET", "/activities")
def activities(visit: Visit) -> Reply:
    sync_id = visit.asked("sync")
    jobs = visit.page_of(
        find_jobs(visit.ports, queue=sync_id and queue_of(sync_id), minor=visit.asked("view") == "edits")
    )
    return visit.show("activities.html", jobs=jobs, live=not all(job.is_finished for job in jobs.results))


@page("GET", "/activities/{job_id}")
def activity(visit: Visit, job_id: str) -> Reply:
    ports, kind = visit.ports, visit.asked("kind")
    job = load_job(ports, job_id)
    members = [job, *children_of(ports, job)]
    changes = changes_of(ports, job)
    shown = visit.page_of(changes.filter(lambda change: change.kind == kind) if kind else changes)
    errors = [error for member in members if member.errors for error in read_errors(ports, member)]
    return visit.show(
        "activity.html",
        job=job,
        counts=sum((Counter(kinds_in(member.changeset.tally)) for member in members), Counter()),
        changes=shown,
        readable=readable(ports, shown.results),
        errors=visit.page_of(listed(enumerate(errors), lambda entry: f"{entry[0]:09}"), "errors"),
        is_held=_has_open_hold(visit, job),
        may_steer=visit.may(undo, job.sync_id) and (not job.integration or visit.key.has_role("admin")),
        live=not job.is_finished,
    )


@page("POST", "/activities/{job_id}")
def steer(visit: Visit, job_id: str) -> Reply:
    match visit.form.get("action"):
        case "cancel":
            job = visit.api(cancel_job, job_id)
        case "undo" | "preview-undo" as action:
            job = visit.api(undo, job_id, UndoBody(cycle="cycle" in visit.form, dry_run=action == "preview-undo"))
        case _:
            raise unknown_action()
    return redirect(visit.url("activities", job.id))


def _has_open_hold(visit: Visit, job: Job) -> bool:
    marker = load_marker(visit.ports.rows, job.sync_id) if job.sync_id else None
    return bool(marker and marker.hold and marker.hold.id == job.id)
