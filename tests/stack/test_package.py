import json
import subprocess
import sys
import zipfile
from pathlib import Path

from infra.interpreter import lambda_python

DRIVERS = {"sqlalchemy", "psycopg", "pymysql", "duckdb", "snowflake", "pymssql", "oracledb", "google", "sqlite3"}
IMPORT_EVERYTHING = """
import importlib, json, pkgutil, sys
sys.path.insert(0, sys.argv[1])
import app, chalicelib
print(json.dumps(list(sys.modules)))
for module in pkgutil.walk_packages(chalicelib.__path__, "chalicelib."):
    if not module.name.startswith("chalicelib.cli") and ".embedded" not in module.name:
        importlib.import_module(module.name)
import duckdb, psycopg, pymysql, python_calamine
"""


def test_the_template_passes_cfn_lint(stack):
    linted = subprocess.run(
        [Path(sys.executable).with_name("cfn-lint"), stack.dist / "sam.json"], capture_output=True, text=True
    )

    assert (linted.returncode, linted.stdout) == (0, "")


def test_the_template_is_within_cloudformations_limits(stack):
    text = (stack.dist / "sam.json").read_text()

    assert len(text) < 1_000_000
    assert len(json.loads(text)["Resources"]) < 450


def test_the_zip_needs_nothing_but_python_and_the_api_loads_no_driver(stack):
    unpacked = Path(stack.scratch, "unpacked")
    zipfile.ZipFile(stack.dist / "deployment.zip").extractall(unpacked)

    # ministack's own packages could hide a gap in the zip. With -S there are none.
    done = subprocess.run(
        [lambda_python(), "-I", "-S", "-c", IMPORT_EVERYTHING, unpacked], capture_output=True, text=True
    )

    assert done.returncode == 0, done.stderr
    assert not DRIVERS & set(json.loads(done.stdout))
