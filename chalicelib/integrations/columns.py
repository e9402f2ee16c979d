"""Nested types as Column assets, in the three column modes."""

from collections.abc import Iterable, Iterator
from typing import Literal

import msgspec

ColumnMode = Literal["parentOnly", "parentAndNested", "flatten"]


class Field(msgspec.Struct, frozen=True):
    name: str
    # As the source would write it, nested parts included.
    type: str
    description: str = ""
    nullable: bool | None = None
    # The fields of a struct, also when it lies inside arrays or maps.
    children: tuple["Field", ...] = ()


class Column(msgspec.Struct, frozen=True):
    field: Field
    # The names from the table's own column down to this field.
    path: tuple[str, ...]
    # Counted from 1, among the columns that have the same parent asset.
    position: int
    # The path of the Column asset that contains this one, if one does.
    parent: tuple[str, ...] | None = None


def columns_of(fields: Iterable[Field], mode: ColumnMode) -> list[Column]:
    """Parents come before their children."""
    columns = _walk(fields, ())
    if mode == "parentOnly":
        return [column for column in columns if column.parent is None]
    if mode == "flatten":
        leaves = (column for column in columns if not column.field.children)
        return [Column(leaf.field, leaf.path, position) for position, leaf in enumerate(leaves, 1)]
    return list(columns)


def _walk(fields: Iterable[Field], parent: tuple[str, ...]) -> Iterator[Column]:
    for position, field in enumerate(fields, 1):
        path = (*parent, field.name)
        yield Column(field, path, position, parent or None)
        if field.children:
            yield from _walk(field.children, path)
