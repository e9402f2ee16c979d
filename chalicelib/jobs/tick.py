"""What happens on each clock tick. One chore's failure does not keep the others from running."""

from collections.abc import Callable

from chalicelib.jobs.rescue import rescue_jobs
from chalicelib.jobs.schedules import start_due_jobs
from chalicelib.ports import Ports

CHORES: list[Callable[[Ports], None]] = [rescue_jobs, start_due_jobs]


def tick(ports: Ports) -> None:
    failures = []
    for chore in CHORES:
        try:
            chore(ports)
        except Exception as error:
            failures.append(error)
    if failures:
        raise ExceptionGroup("The tick's chores failed", failures)
