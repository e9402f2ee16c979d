"""Runs calls on a few threads, in the order given."""

import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, TypeVar

T = TypeVar("T")


class Lane:
    """Unlike a semaphore, it reuses threads: the allocator keeps for each thread as much as that thread ever needed.

    Unlike ThreadPoolExecutor's, its threads end when idle and never keep the process from exiting.
    """

    def __init__(self, width: int) -> None:
        self._free = width
        self._waiting: deque[tuple[Callable[[], Any], Future[Any]]] = deque()
        self._lock = threading.Lock()

    def run(self, call: Callable[[], T]) -> T:
        outcome: Future[T] = Future()
        with self._lock:
            self._waiting.append((call, outcome))
            if self._free:
                threading.Thread(target=self._work, name="step", daemon=True).start()
                self._free -= 1
        return outcome.result()

    def _work(self) -> None:
        while True:
            with self._lock:
                if not self._waiting:
                    self._free += 1
                    return
                call, outcome = self._waiting.popleft()
            try:
                outcome.set_result(call())
            except BaseException as error:
                outcome.set_exception(error)
