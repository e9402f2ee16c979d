"""Cuts a JSON file that is too large into several, leaving each command's bytes, and so its fingerprint, alone."""

from codecs import BOM_UTF8
from collections.abc import Iterator

import msgspec

from chalicelib.errors import TooLarge
from chalicelib.imports.uploads import MAX_FILE_BYTES

PIECE_BYTES = MAX_FILE_BYTES // 8


class _Named(msgspec.Struct):
    identifier: object = None


def split_commands(file: memoryview, piece_bytes: int = PIECE_BYTES) -> Iterator[bytes]:
    """A broken file is refused before its first piece."""
    try:
        commands = msgspec.json.decode(file[3:] if bytes(file[:3]) == BOM_UTF8 else file, type=list[msgspec.Raw])
    except (msgspec.DecodeError, RecursionError) as error:
        raise TooLarge(
            f"A file above {MAX_FILE_BYTES >> 20} MB is split only if it is an array of commands in UTF-8 JSON, and "
            f"this one is not ({error}). Nothing of it was sent. Split it into several files."
        ) from None
    start = size = 0
    for position, command in enumerate(commands):
        # Adjacent commands for one resource merge, so they stay together.
        if size >= piece_bytes and not _name_one_resource(commands[position - 1], command):
            yield msgspec.json.encode(commands[start:position])
            start, size = position, 0
        size += len(command)
    yield msgspec.json.encode(commands[start:])


def _name_one_resource(first: msgspec.Raw, second: msgspec.Raw) -> bool:
    try:
        return msgspec.json.decode(first, type=_Named) == msgspec.json.decode(second, type=_Named)
    except (msgspec.DecodeError, UnicodeError):  # The import reports it.
        return False
