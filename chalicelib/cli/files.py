"""Where a command's file goes."""

import io
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from secrets import token_hex
from typing import TextIO

from chalicelib.errors import Invalid


@contextmanager
def written(path: Path | None) -> Iterator[TextIO]:
    """Standard output, or a file that appears only once it is whole."""
    if path is None:
        output = io.TextIOWrapper(sys.stdout.buffer, encoding="utf-8", newline="")
        try:
            yield output
        finally:
            output.detach()
        return
    if path.exists() and not path.is_file():
        raise Invalid(f"{path} is not a regular file. Without --output, an export goes to standard output.")
    if not path.parent.is_dir():
        raise Invalid(f"There is no folder {path.parent}. Create it first.")
    partial = path.with_name(f".{path.name}.{token_hex(4)}")
    try:
        with partial.open("x", encoding="utf-8", newline="") as output:
            yield output
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
