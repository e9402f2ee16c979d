"""Each `bench_*` module has a `run(report)`. `python -m tests.benchmarks [NAME...]` runs them."""
