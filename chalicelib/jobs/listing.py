"""Finding jobs, and what they changed."""

from chalicelib.catalog.changesets import Change
from chalicelib.catalog.readable import asset_changes
from chalicelib.jobs.job import KIND, QUEUE, Job, job_key, queue_facet
from chalicelib.ports import Ports
from chalicelib.ports.paging import Sequenced, indexed
from chalicelib.ports.rows import Selection


def find_jobs(
    ports: Ports, *, queue: str | None = None, minor: bool = False, oldest_first: bool = False
) -> Sequenced[Job]:
    facets = {QUEUE: [queue_facet(queue)]} if queue else {KIND: ["minor job" if minor else "job"]}
    return indexed(ports.rows, Selection(facets, descending=not oldest_first)).map(Job.of)


def children_of(ports: Ports, job: Job) -> list[Job]:
    """In the order started."""
    return Job.load_many(ports.rows, [job_key(child) for child in job.children])


def changes_of(ports: Ports, job: Job) -> Sequenced[Change]:
    return asset_changes(ports.blobs, [member.changeset for member in (job, *children_of(ports, job))])
