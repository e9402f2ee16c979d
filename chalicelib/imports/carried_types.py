"""An export opens with the types that its commands need, in an entry of our own."""

import msgspec

from chalicelib.catalog.definitions import Definition, define
from chalicelib.catalog.metamodel import Metamodel
from chalicelib.catalog.resources import AnyType
from chalicelib.errors import Invalid
from chalicelib.imports.commands import CommandFile

METAMODEL = "Metamodel"


class _Kind(msgspec.Struct, rename="camel"):
    resource_type: str


class _Types(msgspec.Struct):
    results: list[Definition]


def carried_types(file: CommandFile, metamodel: Metamodel, is_sync: bool) -> list[AnyType] | None:
    """The entries that the file adds or changes. None: its first command is an ordinary one."""
    try:
        if not file.commands or msgspec.json.decode(file.commands[0], type=_Kind).resource_type != METAMODEL:
            return None
    except (msgspec.DecodeError, RecursionError):  # Reported with the other commands.
        return None
    try:
        definitions = msgspec.json.decode(file.commands[0], type=_Types).results
    except (msgspec.DecodeError, RecursionError) as error:
        raise Invalid(f"Command 1: {error}.") from None
    entries = [entry for entry in define(metamodel, definitions) if metamodel.types.get(entry.id) != entry]
    # A key that is limited to some synchronizations must not reach the metamodel through one.
    if entries and is_sync:
        raise Invalid("A synchronization cannot add or change types. First run: stocktake metamodel import FILE")
    return entries
