"""Uploaded files: where they are kept and how large they may be."""

import gzip
import hashlib
import io
import zlib
from contextlib import suppress
from datetime import datetime, timedelta
from secrets import token_urlsafe
from uuid import UUID, uuid4

from chalicelib.catalog.ids import is_uuid
from chalicelib.errors import Invalid, NotFound, TooLarge, Unauthorized
from chalicelib.ports import Ports
from chalicelib.ports.blobs import Blobs, MissingBlob

MAX_FILE_BYTES = 256 * 1024 * 1024
UPLOADS = "uploads/"
UPLOAD_LIFETIME = timedelta(days=7)
_TICKET_LIFETIME = timedelta(hours=1)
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


def invite_upload(ports: Ports, ticket_url: str) -> tuple[str, str]:
    """A new file's id, and the URL that takes its bytes with no key: the home's own, or `ticket_url` and a ticket."""
    ticket = token_urlsafe(32)
    file_id = _file_id_of(ticket)
    if url := ports.blobs.upload_url(upload_blob(file_id)):
        return file_id, url
    ports.blobs.put(_ticket_blob(file_id), (ports.clock() + _TICKET_LIFETIME).isoformat().encode())
    return file_id, ticket_url + ticket


def redeem_ticket(ports: Ports, ticket: str, data: bytes) -> str:
    file_id = _file_id_of(ticket)
    with suppress(MissingBlob):
        if ports.clock() < datetime.fromisoformat(ports.blobs.get(_ticket_blob(file_id)).decode()):
            check_size(len(data))
            ports.blobs.put(upload_blob(file_id), data)
            return file_id
    raise Unauthorized("This upload address is unknown or has expired. POST /v1/uploads gives a new one.")


def expire_uploads(ports: Ports) -> None:
    """On AWS, the bucket's lifecycle rule does this."""
    if not ports.on_aws:
        oldest = ports.clock() - UPLOAD_LIFETIME
        ports.blobs.delete([blob.name for blob in ports.blobs.under(UPLOADS) if blob.written < oldest])


def _file_id_of(ticket: str) -> str:
    # The id is passed around, and must not give the right to replace the file.
    return str(UUID(bytes=hashlib.sha256(ticket.encode(errors="replace")).digest()[:16], version=4))


def _ticket_blob(file_id: str) -> str:
    return f"{upload_blob(file_id)}.ticket"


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
