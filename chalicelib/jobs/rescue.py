"""Restarts accepted jobs that have no live worker. The clock tick calls this."""

import logging
from contextlib import suppress
from datetime import timedelta

from chalicelib.jobs.job import UNFINISHED, Job
from chalicelib.jobs.queue import launch, load_queue
from chalicelib.ports import Ports
from chalicelib.ports.documents import Conflict, commit
from chalicelib.ports.rows import Selection

log = logging.getLogger("stocktake")

STUCK_AFTER = timedelta(hours=6)


def rescue_jobs(ports: Ports) -> None:
    jobs = [Job.of(row) for _, row in ports.rows.find(Selection({UNFINISHED: ["unfinished job"]}), page=500)]
    queues = {job.queue for job in jobs if job.queue}
    first = {job_id for name in queues for job_id in load_queue(ports, name).jobs[:1]}
    for job in jobs:
        if job.queue is None or job.id in first:
            # A conflict means that a worker has just written the job.
            with suppress(Conflict):
                _restart_if_dead(ports, job)
    overdue = ports.millis() - STUCK_AFTER / timedelta(milliseconds=1)
    ports.events.count({"JobsUnfinished": len(jobs), "JobsStuck": sum(job.created_on < overdue for job in jobs)})


def _restart_if_dead(ports: Ports, job: Job) -> None:
    # An aborted execution's Lambda may still be at work, until its lease ends.
    is_leased = job.lease and job.lease.until and job.lease.until > ports.millis()
    if is_leased or ports.workflows.is_running(job.workflow, job.execution):
        return
    log.warning("Restarting a job that has no worker", extra={"job": job.id, "step": job.step})
    job.executions += 1
    job.strikes += 1
    job.lease = None
    commit(ports.rows, job)
    launch(ports, job)
