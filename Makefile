PYTHON ?= python3
BIN := .venv/bin
STAGE ?= prod

# Without bytecode, every start of Python would compile its libraries again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint bench package deploy

demo: .venv/.installed
	@$(BIN)/python examples/demo.py

test: lint
	$(BIN)/python -m pytest -q -n auto

lint: .venv/.developing
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# BENCH names some of tests/benchmarks/bench_*.py; by default all run.
bench: .venv/.developing
	$(BIN)/python -m tests.benchmarks $(BENCH)

package: .venv/.developing
	$(BIN)/python -m infra.package --stage $(STAGE)

deploy: package
	$(BIN)/python -m infra.deploy --stage $(STAGE)

.venv/.installed: pyproject.toml requirements.txt requirements-embedded.txt
	@$(PYTHON) -c 'import sys; sys.exit("Stocktake needs Python 3.11 or newer: make PYTHON=..." if sys.version_info < (3, 11) else 0)'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --editable .
	@touch $@

.venv/.developing: .venv/.installed requirements-dev.txt
	$(BIN)/uv pip install --quiet --python $(BIN)/python --editable . --requirement requirements-dev.txt
	@touch $@
