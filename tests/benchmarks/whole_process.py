"""What a program costs from start to exit."""

import json
import subprocess
import sys
from dataclasses import dataclass

from tests.support.processes import environment

# Linux starts a child's peak memory at its parent's, so a small process stands between us and the program.
_METER = """
import json, resource, subprocess, sys, time

start = time.perf_counter()
done = subprocess.run(sys.argv[1:], capture_output=True, text=True)
seconds, usage = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
if done.returncode:
    sys.exit(done.stdout[-2000:] + done.stderr[-4000:])
megabytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
print(json.dumps([seconds, usage.ru_utime + usage.ru_stime, megabytes, done.stdout]))
"""


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_seconds: float
    megabytes: float
    output: str

    def __str__(self):
        return f"{self.seconds:.2f} s, {self.cpu_seconds:.2f} s of CPU, {self.megabytes:.0f} MB"


def measure(command, **variables):
    metered = [sys.executable, "-c", _METER, *map(str, command)]
    done = subprocess.run(metered, env=environment(**variables), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return Cost(*json.loads(done.stdout))
