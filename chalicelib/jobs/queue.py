"""Accepting a job is one transaction. From then on it finishes once: the tick restarts it if it must."""

import logging
from collections.abc import Callable, Sequence

from chalicelib.errors import Busy, TooMany
from chalicelib.jobs.job import Job, load_job
from chalicelib.ports import Ports
from chalicelib.ports.documents import Document, commit, retrying
from chalicelib.ports.rows import Key
from chalicelib.ports.workflows import Turn

log = logging.getLogger("stocktake")

MAX_WAITING = 5000


class Queue(Document, kw_only=True):
    """Unfinished jobs, the running one first. The row exists only while there are some."""

    name: str
    jobs: list[str] = []
    # A finalization: from its acceptance to its end, nothing else is accepted.
    closed_by: str | None = None

    def key(self) -> Key:
        return f"queue/{self.name}", "="

    def require_open(self) -> None:
        if self.closed_by:
            raise Busy(
                f"Job {self.closed_by} is finalizing this synchronization, so the request was not accepted. "
                "Send it again when that job has ended."
            )


def load_queue(ports: Ports, name: str) -> Queue:
    empty = Queue(name=name)
    return Queue.load(ports.rows, empty.key()) or empty


def accept(
    ports: Ports, job: Job, alongside: Callable[[], Sequence[Document]] = tuple, *, closes_queue: bool = False
) -> Job:
    """`alongside` reads and returns what must be written with the job, or raises to refuse it. It may run again."""

    def store() -> bool:
        if job.queue is None:
            commit(ports.rows, *alongside(), job)
            return True
        queue = load_queue(ports, job.queue)
        queue.require_open()
        if len(queue.jobs) >= MAX_WAITING:
            raise TooMany(f"{MAX_WAITING:,} jobs are already waiting here. Send this again when some have ended.")
        queue.jobs.append(job.id)
        queue.closed_by = job.id if closes_queue else None
        commit(ports.rows, *alongside(), queue, job)
        return len(queue.jobs) == 1

    if retrying(store):
        launch(ports, job)
    return job


def launch(ports: Ports, job: Job) -> None:
    try:
        ports.workflows.start(job.workflow, Turn(job.id, job.execution, job.step))
    except Exception:
        log.exception("A job did not start; the next tick starts it", extra={"job": job.id})


def is_first(ports: Ports, job: Job) -> bool:
    return job.queue is None or load_queue(ports, job.queue).jobs[:1] == [job.id]


def cancel(ports: Ports, job_id: str) -> Job:
    """The job itself ends as CANCELED, in its turn, after cleaning up."""

    def ask() -> Job:
        job = load_job(ports, job_id)
        if job.state in ("CANCELING", "CANCELED"):
            return job
        if job.is_finished or not job.cancelable:
            raise Busy(
                f"Job {job_id} has {'ended' if job.is_finished else 'begun to write'}, so it cannot be cancelled."
            )
        job.state = "CANCELING"
        commit(ports.rows, job)
        return job

    return retrying(ask)
