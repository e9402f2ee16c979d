import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from secrets import token_hex

from chalicelib.ports.blobs import BlobInfo, MissingBlob


class FolderBlobs:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def put(self, name: str, data: bytes) -> None:
        write_durably(self._path(name), data)

    def get(self, name: str) -> bytes:
        try:
            return self._path(name).read_bytes()
        except FileNotFoundError as error:
            raise MissingBlob(name) from error

    def size(self, name: str) -> int:
        try:
            return self._path(name).stat().st_size
        except FileNotFoundError as error:
            raise MissingBlob(name) from error

    def delete(self, names: Iterable[str]) -> None:
        for name in names:
            self._path(name).unlink(missing_ok=True)

    def under(self, folder: str) -> Iterator[BlobInfo]:
        for path in sorted(self._path(folder).rglob("*")):
            with suppress(FileNotFoundError):
                if path.is_file():
                    facts = path.stat()
                    name = path.relative_to(self._folder).as_posix()
                    yield BlobInfo(name, facts.st_size, datetime.fromtimestamp(facts.st_mtime, UTC))

    def upload_url(self, name: str) -> None:
        return None

    def _path(self, name: str) -> Path:
        if name.startswith("/") or ".." in name.split("/"):
            raise ValueError(f"{name!r} is not a blob name")
        return self._folder / name


def write_durably(path: Path, data: bytes) -> None:
    """Readable by the owner alone, and whole or absent after a power cut."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{path.name}.{token_hex(4)}.partial")
    try:
        with open(partial, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    if os.name == "posix":
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
