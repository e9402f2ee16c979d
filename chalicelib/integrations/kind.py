"""What a kind of integration provides. Each kind's package has a `kind` module that holds it as KIND.

That module is imported to validate settings, in the API too, so it imports drivers only inside the functions that
reach the source. Those run in the worker, which alone can reach private networks.
"""

from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any, Generic, Protocol, TypeVar

import msgspec

from chalicelib.imports.commands import Command
from chalicelib.integrations.settings import Settings
from chalicelib.ports import Ports

S = TypeVar("S", bound=Settings)


@dataclass(frozen=True)
class Context(Generic[S]):
    ports: Ports
    name: str
    settings: S
    # The id of the run, the same for all its scopes. None outside a run.
    run_id: str | None = None
    dry_run: bool = False
    # While scopes are listed: the names of those that earlier runs synced.
    synced_scopes: Collection[str] = ()


class Scope(msgspec.Struct, frozen=True, omit_defaults=True):
    """A part of the source that is read whole or not at all, and synced as one cycle."""

    name: str
    # Stages run in order and the scopes of one stage side by side: shared parents first, relations across scopes last.
    stage: int = 1
    # What `read` needs to know, as JSON data. Never a secret.
    detail: dict[str, Any] = {}
    # The scope that it belongs to. `--schema` selects it by that name rather than its own.
    part_of: str | None = None


class Scopes(msgspec.Struct):
    found: list[Scope]
    # A scope that an earlier run synced and that is not among those found is finalized as empty, unless its name
    # starts with one of these prefixes, under which the listing failed. Each has its reason, and fails the run.
    unreadable: dict[str, str] = {}
    # Why a scope is absent, where the reason is not that it is gone from the source.
    reasons: dict[str, str] = {}
    warnings: list[str] = []
    # Scopes, found or absent, in which the source may hide what we have lost the right to see. Marking much or all of
    # one waits for approval.
    unproven: set[str] = set()


class Page(msgspec.Struct):
    """Some of a scope's commands. They may refer to this page's assets and to those of earlier pages and stages."""

    commands: list[Command]
    # JSON data from which `read` can carry on after this page in another process. None: it would start again.
    cursor: Any = None
    warnings: list[str] = []
    # Full names of assets that are at the source but left out by a rule, so that reports can say so.
    excluded: list[str] = []


class Source(Protocol):
    """A failed read raises: a StocktakeError fails the scope at once, and anything else is retried first."""

    def scopes(self) -> Scopes: ...

    def read(self, scope: Scope, cursor: Any) -> Iterator[Page]: ...


class TryLater(Exception):
    """The source asks for a pause. The workflow waits, then resumes from the last cursor."""

    def __init__(self, wait: timedelta) -> None:
        super().__init__(f"asked to wait {wait}")
        self.wait = wait


@dataclass(frozen=True)
class Kind(Generic[S]):
    settings: type[S]
    # None for a kind whose own workflow syncs something other than the catalog.
    open: Callable[[Context[S]], AbstractContextManager[Source]] | None
    # Refuses bad settings when they are saved, without reaching the source. Also gets the settings they replace.
    check: Callable[[Context[S], S | None], None]
    # Moves passwords out of the settings: returns them without, and the secrets to store, whose names start as given.
    take_secrets: Callable[[S, str], tuple[S, dict[str, str]]] | None = None
    # Questions that a worker puts to the source, such as "test" or "schemas". Each takes and returns JSON data.
    probes: Mapping[str, Callable[[Context[S], dict[str, Any]], Any]] = field(default_factory=dict)
    # Probes whose answers are refreshed daily.
    daily_probes: tuple[str, ...] = ()
    # Removes what the integration keeps outside the catalog. Runs in the worker.
    clean_up: Callable[[Context[S]], None] | None = None
    # The settings once a schema is no longer to be synced. Without it, no single schema can be removed.
    without_schema: Callable[[S, str], S] | None = None
    # A run starts at this workflow's first step.
    workflow: str = "run"
    # If set, all runs of this kind take turns in the queue so named.
    shared_queue: str | None = None
    # Whether a change of settings can pass assets from one scope to another.
    scopes_overlap: bool = False
    # How many scopes are read at once.
    parallel_scopes: int = 8
