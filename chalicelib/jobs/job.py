"""A job is one row that holds all that is needed to carry on from its last step."""

import builtins
from typing import Any, Literal, TypeVar
from uuid import uuid4

import msgspec

from chalicelib.catalog.changesets import Changeset
from chalicelib.errors import NotFound
from chalicelib.ports import Ports
from chalicelib.ports.documents import Document
from chalicelib.ports.rows import Key, Listing

T = TypeVar("T")

State = Literal["WAITING", "RUNNING", "CANCELING", "COMPLETED", "CANCELED", "ERROR"]
Result = Literal["NOT_SET", "SUCCESS", "COMPLETED_WITH_ERROR", "FAILURE", "ABORTED"]

# What each facet holds for jobs.
KIND, UNFINISHED, QUEUE = range(3)


class Lease(msgspec.Struct, frozen=True):
    holder: str
    # When the worker is certain to have stopped. None: when its execution is no longer running.
    until: int | None


class Job(Document, kw_only=True):
    id: str
    type: str
    name: str
    created_by: str
    created_on: int
    workflow: str
    # The next step to run. Empty once the job is finished.
    step: str
    # Jobs of one queue run one at a time, in the order accepted.
    queue: str | None = None
    sync_id: str | None = None
    # With the marker's owner, since an id that is deleted and used again counts its cycles afresh.
    cycle: int | None = None
    owner: str | None = None
    # Its place among the jobs that the marker has accepted. Clocks cannot be trusted with that.
    ticket: int = 0
    # The name of the integration that it works for.
    integration: str | None = None
    # The job that started this one.
    parent: str | None = None
    # Left out of the list of jobs: edits, and the parts of a run.
    minor: bool = False

    # What was asked, and what the steps have noted. Their shapes belong to the workflow.
    request: dict[str, Any] = {}
    notes: dict[str, Any] = {}
    changeset: Changeset
    errors: int = 0

    state: State = "WAITING"
    result: Result = "NOT_SET"
    message: str = ""
    progress: float = 0
    cancelable: bool = True
    started_on: int | None = None
    ended_on: int | None = None
    # Set when the job turns to its clean-up steps.
    failure: str | None = None

    executions: int = 1
    lease: Lease | None = None
    # Faults and restarts since the last progress.
    strikes: int = 0

    def key(self) -> Key:
        return job_key(self.id)

    def listing(self) -> Listing:
        facets = (
            "minor job" if self.minor else "job",
            None if self.is_finished else "unfinished job",
            self.queue and queue_facet(self.queue),
        )
        return Listing(f"{self.created_on:015}{self.id}", facets, self.name.casefold())

    @property
    def is_finished(self) -> bool:
        return not self.step

    @property
    def is_simulation(self) -> bool:
        return bool(self.request.get("simulation") or self.request.get("dryRun"))

    @property
    def acts_on(self) -> tuple[str | None, str | None]:
        """The synchronization id and the integration whose permissions apply. An undo has those of what it undoes."""
        sync_id, integration = self.request.get("actsOn") or (self.sync_id, self.integration)
        return sync_id, integration

    @property
    def execution(self) -> str:
        return f"{self.id}-{self.executions}"

    def asked(self, shape: builtins.type[T]) -> T:
        return msgspec.convert(self.request, shape)


def new_job(ports: Ports, workflow: str, step: str, request: object = None, **fields: Any) -> Job:
    job_id = fields.pop("id", None) or str(uuid4())
    return Job(
        id=job_id,
        created_on=ports.millis(),
        workflow=workflow,
        step=step,
        request=msgspec.to_builtins(request or {}),
        changeset=Changeset(job_id),
        **fields,
    )


def job_key(job_id: str) -> Key:
    return f"job/{job_id[:100]}", "="


def queue_facet(queue: str) -> str:
    return f"queue/{queue}"


def load_job(ports: Ports, job_id: str) -> Job:
    job = Job.load(ports.rows, job_key(job_id))
    if job is None:
        raise NotFound(f"There is no job {job_id}. See: stocktake jobs")
    return job
