"""Uploaded files: where they are kept and how large they may be."""

import gzip
import io
import zlib
from datetime import timedelta
from uuid import uuid4

from chalicelib.catalog.ids import is_uuid
from chalicelib.errors import Invalid, NotFound, TooLarge
from chalicelib.ports.blobs import Blobs, MissingBlob

MAX_FILE_BYTES = 256 * 1024 * 1024
UPLOADS = "uploads/"
UPLOAD_LIFETIME = timedelta(days=7)
_GZIP = b"\x1f\x8b"


def upload_blob(file_id: str) -> str:
    if not is_uuid(file_id):
        raise Invalid(f"{file_id!r} is not a file id. POST /v1/uploads gives one.")
    return f"{UPLOADS}{file_id.lower()}"


def store_upload(blobs: Blobs, data: bytes) -> str:
    check_size(len(data))
    file_id = str(uuid4())
    blobs.put(upload_blob(file_id), data)
    return file_id


def check_upload(blobs: Blobs, file_id: str) -> None:
    try:
        check_size(blobs.size(upload_blob(file_id)))
    except MissingBlob:
        raise NotFound(f"File {file_id} was never uploaded, or has expired. Upload it again.") from None


def read_upload(blobs: Blobs, file_id: str) -> bytes:
    check_upload(blobs, file_id)
    return unpack(blobs.get(upload_blob(file_id)))


def check_size(size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise TooLarge(
            f"A file may be {MAX_FILE_BYTES >> 20} MB unpacked, and this one is larger. Split it into batches."
        )


def unpack(data: bytes) -> bytes:
    """Stops at the size limit, however much a gzip file claims to hold."""
    if data.startswith(_GZIP):
        try:
            data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(MAX_FILE_BYTES + 1)
        except (OSError, EOFError, zlib.error) as error:
            raise Invalid(f"The gzip data is damaged or cut short ({error}). Send it again.") from None
    check_size(len(data))
    return data
