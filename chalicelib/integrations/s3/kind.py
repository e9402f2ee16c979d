from contextlib import AbstractContextManager, nullcontext
from typing import Any

from chalicelib.integrations.kind import Context, Kind, Source
from chalicelib.integrations.s3.checks import check
from chalicelib.integrations.s3.glue_crawlers import GlueCrawlers, has_made_any
from chalicelib.integrations.s3.memory import Shelf
from chalicelib.integrations.s3.settings import S3Settings


def _open(context: Context[S3Settings]) -> AbstractContextManager[Source]:
    from chalicelib.integrations.s3.source import S3Source

    return nullcontext(S3Source(context))


def _test(context: Context[S3Settings], arguments: dict[str, Any]) -> Any:
    from chalicelib.integrations.s3.probe import try_access

    return try_access(context)


def _clean_up(context: Context[S3Settings]) -> None:
    Shelf(context).clear(memory_too=True)
    if has_made_any(context):
        crawlers = GlueCrawlers(context)
        crawlers.remove_crawlers()
        crawlers.delete_databases()


KIND = Kind(
    S3Settings,
    _open,
    check,
    probes={"test": _test},
    clean_up=_clean_up,
    workflow="s3",
    shared_queue="s3",
    scopes_overlap=True,
    # Scopes share the directories above their paths, which the first to reach one makes.
    parallel_scopes=1,
)
