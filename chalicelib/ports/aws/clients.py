from functools import cache
from threading import Lock
from typing import Any

_creating = Lock()


@cache
def client(service: str) -> Any:
    """Made on first use: a cold start pays only for the services that its call needs."""
    import boto3
    from botocore.config import Config

    config = Config(
        retries={"mode": "standard", "total_max_attempts": 6},
        connect_timeout=5,
        read_timeout=60,
        max_pool_connections=32,
        signature_version="s3v4" if service == "s3" else None,
        # Presigned URLs then name the region. The global host redirects for a day after a bucket is made.
        s3={"addressing_style": "path"},
    )
    # boto3's default session is not safe to share while it makes a client.
    with _creating:
        return boto3.client(service, config=config)


def error_code(error: BaseException) -> str | None:
    code: str | None = getattr(error, "response", {}).get("Error", {}).get("Code")
    return code
