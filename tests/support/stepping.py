"""A home whose jobs run only when told to, on ports that can be made to fail at any call."""

from contextlib import nullcontext
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from chalicelib import wiring
from chalicelib.cycles.manifest_store import forget_cached_manifests
from chalicelib.jobs.rescue import rescue_jobs
from chalicelib.jobs.runner import take_turn
from tests.support.environment import ADMIN_KEY
from tests.support.homes import home_on


class Crash(BaseException):
    """The process dies: no handler sees it."""


class Clock:
    def __init__(self):
        self.now = datetime(2027, 1, 4, tzinfo=UTC)

    def __call__(self):
        self.now += timedelta(milliseconds=1)
        return self.now


class Tripwire:
    """Calls `on_call(name, arguments)` before each call of a port, and `after_call` after it."""

    def __init__(self, port, stepper):
        self._port, self._stepper = port, stepper

    def together(self):
        """As on AWS, a crash may come between any two writes."""
        return nullcontext()

    def __getattr__(self, name):
        def call(*arguments, **options):
            self._stepper.on_call(name, arguments)
            result = getattr(self._port, name)(*arguments, **options)
            self._stepper.after_call(name, arguments)
            return result

        return call


class Stepper:
    def __init__(self, folder, **settings):
        self.clock = Clock()
        self.turns = []
        self.deadline = None
        self.disarm()
        self.real = wiring.embedded_ports(folder, {"STOCKTAKE_ADMIN_KEY": ADMIN_KEY, **settings}, self.clock)
        rows, blobs = Tripwire(self.real.rows, self), Tripwire(self.real.blobs, self)
        self.ports = replace(self.real, rows=rows, blobs=blobs, workflows=self)
        self.api = home_on(self.ports).api
        self.api.pause = lambda seconds: self.run()

    def start(self, workflow, turn):
        self.turns.append(turn)

    def is_running(self, workflow, execution):
        return any(turn.execution == execution for turn in self.turns)

    def disarm(self):
        self.on_call = self.after_call = lambda name, arguments: None

    def fail_at(self, number, fault, after=False):
        """The call with this number, counted from now, raises: before it takes effect, or after."""
        calls = iter(range(1, number + 1))

        def trip(name, arguments):
            if next(calls, None) == number:
                raise fault

        setattr(self, "after_call" if after else "on_call", trip)

    def step(self):
        turn = self.turns.pop(0)
        following = take_turn(self.ports, turn, self.deadline and self.clock.now + self.deadline)
        if following.step:
            self.turns.append(following)

    def run(self):
        """Until no job is left, restarting after crashes as a new process would."""
        for _ in range(5000):
            try:
                if not self.turns:
                    self.clock.now += timedelta(minutes=20)
                    rescue_jobs(self.ports)
                    if not self.turns:
                        return
                self.step()
            except Crash:
                self.restart()
            except OSError:
                continue
        raise AssertionError("The jobs never ended")

    def restart(self):
        self.turns.clear()
        forget_cached_manifests()
