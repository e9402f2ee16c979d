"""Reads one sheet of a workbook, in a process of its own.

A workbook of a few kilobytes can unpack to gigabytes, or name one cell so far out that the parser lays out gigabytes
of empty ones and aborts. A child with a memory limit turns all of those into a refusal.
"""

import os
import subprocess
import sys

import msgspec

from chalicelib.errors import Invalid, TooLarge
from chalicelib.imports.tables import sheet_reader
from chalicelib.imports.tables.sheet_reader import TOO_LARGE, Sheet
from chalicelib.imports.tables.table import Table

_SECONDS = 120


def read_excel(data: bytes, sheet_name: str, sheet_index: int | None) -> Table:
    choice = msgspec.json.encode(sheet_name or sheet_index).decode()
    try:
        child = subprocess.run(
            [sys.executable, "-P", "-m", sheet_reader.__name__, choice],
            input=data,
            capture_output=True,
            env={**os.environ, "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
            timeout=_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise TooLarge(TOO_LARGE) from None
    if child.returncode < 0 or b"memory" in child.stderr.lower():
        raise TooLarge(TOO_LARGE)
    if child.returncode:
        raise RuntimeError(f"The sheet reader failed: {child.stderr[-2000:].decode(errors='replace')}")
    sheet = msgspec.msgpack.decode(child.stdout, type=Sheet | str)
    if isinstance(sheet, str):
        raise Invalid(sheet)
    return Table(sheet.rows, faults=sheet.faults, hint=sheet.hint)
