import os
import pkgutil
import sys
from importlib import import_module
from pathlib import Path

from tests.benchmarks.report import Report
from tests.support.environment import isolate

isolate(os.environ)
modules = pkgutil.iter_modules([str(Path(__file__).parent)])
available = [module.name.removeprefix("bench_") for module in modules if module.name.startswith("bench_")]
report = Report()
for name in sys.argv[1:] or available:
    print(f"\n{name}", flush=True)
    import_module(f"tests.benchmarks.bench_{name}").run(report)
print(f"\n{report.met} targets met, {report.missed} missed")
sys.exit(bool(report.missed))
