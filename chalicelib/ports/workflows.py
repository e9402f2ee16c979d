"""An execution takes turns at one job until a turn names no further step."""

from collections.abc import Callable
from datetime import datetime
from typing import Protocol

from msgspec import Struct


class Turn(Struct, frozen=True, rename="camel"):
    """All that passes between steps: keys, never data."""

    job_id: str
    execution: str
    # Empty when the execution is over.
    step: str
    wait_seconds: float = 0
    # The wait is for other jobs, so a home that sees one end may cut it short.
    watching: bool = False


# Runs the turn's step, stopping before the deadline if there is one, and answers with the next turn.
TakeTurn = Callable[[Turn, datetime | None], Turn]


class Workflows(Protocol):
    def start(self, workflow: str, turn: Turn) -> None:
        """Starting an execution a second time does nothing."""

    def is_running(self, workflow: str, execution: str) -> bool: ...
