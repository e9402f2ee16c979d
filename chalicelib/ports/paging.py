"""Pages of an ordered list, by offset or by cursor, reading no more than the page needs."""

import base64
import heapq
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby, islice
from operator import itemgetter
from typing import Generic, TypeVar

from chalicelib.errors import Invalid
from chalicelib.ports.rows import Row, Rows, Selection

T = TypeVar("T")
U = TypeVar("U")

MAX_LIMIT = 1000
# Each item with its order, from which a scan can resume.
Ordered = Iterator[tuple[str, T]]


@dataclass(frozen=True)
class Paging:
    limit: int = 100
    offset: int = 0
    cursor: str = ""
    # How far to count: 0 not at all, None to the end.
    count_limit: int | None = 0


@dataclass(frozen=True)
class Page(Generic[T]):
    results: list[T]
    next_cursor: str | None
    total: int | None


@dataclass(frozen=True)
class Sequenced(Generic[T]):
    """A list that is read as it is needed."""

    # Takes the order to resume after, how many to skip, and how many the caller expects to use.
    scan: Callable[[str, int, int], Ordered[T]]
    counter: Callable[[int | None], int] | None = None

    def __iter__(self) -> Iterator[T]:
        return (item for _, item in self.scan("", 0, MAX_LIMIT))

    def count(self, limit: int | None = None) -> int:
        return self.counter(limit) if self.counter else sum(1 for _ in islice(self, limit))

    def page(self, paging: Paging) -> Page[T]:
        found = list(islice(self.scan(_order_in(paging.cursor), paging.offset, paging.limit + 1), paging.limit + 1))
        results, has_more = [item for _, item in found[: paging.limit]], len(found) > paging.limit
        if paging.count_limit == 0:
            total = None
        elif not has_more and not paging.cursor and (results or not paging.offset):
            total = paging.offset + len(results)
        else:
            total = self.count(paging.count_limit)
        return Page(results, _cursor_at(found[-2][0]) if has_more else None, total)

    def map(self, convert: Callable[[T], U]) -> "Sequenced[U]":
        return Sequenced(lambda *where: ((order, convert(item)) for order, item in self.scan(*where)), self.count)

    def filter(self, keep: Callable[[T], bool]) -> "Sequenced[T]":
        return scanned(lambda after, size: (entry for entry in self.scan(after, 0, size) if keep(entry[1])))

    def join(self, look_up: Callable[[list[T]], Iterable[U | None]]) -> "Sequenced[U]":
        """Converts in bulk. An item that comes back as None is left out, though it is still counted."""

        def scan(after: str, skip: int, size: int) -> Ordered[U]:
            entries = self.scan(after, skip, size)
            while chunk := list(islice(entries, size)):
                for (order, _), item in zip(chunk, look_up([item for _, item in chunk]), strict=True):
                    if item is not None:
                        yield order, item

        return Sequenced(scan, self.count)


def scanned(read: Callable[[str, int], Ordered[T]]) -> Sequenced[T]:
    """For a source that cannot skip or count without reading."""
    return Sequenced(lambda after, skip, size: islice(read(after, min(skip + size, MAX_LIMIT + 1)), skip, None))


def indexed(rows: Rows, selection: Selection) -> Sequenced[Row]:
    return Sequenced(
        lambda after, skip, size: rows.find(selection, after=after, skip=skip, page=size),
        lambda limit: rows.count(selection, limit),
    )


def ranged(rows: Rows, partition: str, prefix: str = "", descending: bool = False) -> Sequenced[Row]:
    return scanned(
        lambda after, _: (
            (row.key[1], row) for row in rows.range(partition, prefix, after=after, descending=descending)
        )
    )


def listed(items: Iterable[T], order: Callable[[T], str], descending: bool = False) -> Sequenced[T]:
    entries = sorted(((order(item), item) for item in items), key=itemgetter(0), reverse=descending)

    def read(after: str, _: int) -> Ordered[T]:
        return (entry for entry in entries if not after or (entry[0] < after if descending else entry[0] > after))

    return scanned(read)


def union(sources: Iterable[Sequenced[T]], descending: bool = False) -> Sequenced[T]:
    """Of lists in the same order. Items with the same order are the same item."""
    parts = list(sources)

    def read(after: str, size: int) -> Ordered[T]:
        merged = heapq.merge(*(part.scan(after, 0, size) for part in parts), key=itemgetter(0), reverse=descending)
        return (next(same) for _, same in groupby(merged, itemgetter(0)))

    return scanned(read)


def _cursor_at(order: str) -> str:
    return base64.urlsafe_b64encode(order.encode()).decode().rstrip("=")


def _order_in(cursor: str) -> str:
    try:
        order = base64.b64decode(cursor + "=" * (-len(cursor) % 4), altchars=b"-_", validate=True)
        if len(order) <= 1024:
            return order.decode()
    except ValueError:
        pass
    raise Invalid("The cursor is not one that this service gave out. Pass nextCursor as it came.")
