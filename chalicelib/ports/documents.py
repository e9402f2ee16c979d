"""Small typed state in one row each, changed only by a write that is conditional on the version read."""

import random
import time
from collections.abc import Callable, Collection, Iterable
from secrets import token_hex
from typing import Self, TypeVar

import msgspec

from chalicelib.errors import Busy
from chalicelib.ports.rows import Key, Listing, Row, Rows, Swap

T = TypeVar("T")
ATTEMPTS = 25


class Conflict(Exception):
    """Someone else wrote first: read again and retry."""


class Document(msgspec.Struct, kw_only=True, omit_defaults=True, rename="camel"):
    # None until stored.
    version: str | None = None

    def key(self) -> Key:
        raise NotImplementedError

    def listing(self) -> Listing | None:
        return None

    @classmethod
    def of(cls, row: Row) -> Self:
        document = msgspec.json.decode(row.body, type=cls)
        document.version = row.version
        return document

    @classmethod
    def load(cls, rows: Rows, key: Key) -> Self | None:
        return next(iter(cls.load_many(rows, [key])), None)

    @classmethod
    def load_many(cls, rows: Rows, keys: Collection[Key]) -> list[Self]:
        """Those that exist, in the order asked."""
        found = rows.get_many(keys)
        return [cls.of(found[key]) for key in keys if key in found]

    def row(self) -> Row:
        """This document under a new version."""
        body = msgspec.json.encode(msgspec.structs.replace(self, version=None))
        return Row(self.key(), body, token_hex(8), self.listing())


def commit(rows: Rows, *saved: Document, deleted: Iterable[Document] = ()) -> None:
    """Writes all or nothing. Raises Conflict."""
    puts = [(document, document.row()) for document in saved]
    swaps = [Swap(row.key, document.version, row) for document, row in puts]
    swaps += [Swap(document.key(), document.version, None) for document in deleted]
    if rows.swap_many([swaps]):
        raise Conflict([swap.key for swap in swaps])
    for document, row in puts:
        document.version = row.version


def retrying(read_and_commit: Callable[[], T]) -> T:
    for attempt in range(ATTEMPTS):
        try:
            return read_and_commit()
        except Conflict:
            time.sleep(random.uniform(0, min(0.002 * 2**attempt, 0.25)))
    raise Contended("Too many calls are changing the same thing at once, so this one changed nothing. Try again.")


class Contended(Busy):
    """Unlike other user errors, this one passes."""
