"""Every file format becomes the same commands."""

from typing import Literal

import msgspec

from chalicelib.imports.commands import CommandFile
from chalicelib.imports.json_file import read_json


class FileFormat(msgspec.Struct, frozen=True, omit_defaults=True, rename="camel"):
    """How to read a file. The API fills this from the form's fields of the same names."""

    format: Literal["json"] = "json"


def read_commands(data: bytes, file_format: FileFormat) -> CommandFile:
    """Raises Invalid when the file as a whole cannot be read."""
    return read_json(data)
