"""Secrets in files that only their owner can read, or in the environment."""

import re
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import quote, unquote

from chalicelib.errors import NotFound
from chalicelib.ports.embedded.blobs import write_durably

_SUFFIX = ".secret"


class FileSecrets:
    def __init__(self, folder: Path, settings: Mapping[str, str]) -> None:
        self._folder = folder
        self._settings = settings

    def get(self, name: str) -> str:
        variable = "STOCKTAKE_SECRET_" + re.sub(r"\W", "_", name).upper()
        if variable in self._settings:
            return self._settings[variable]
        try:
            return self._path(name).read_bytes().decode()
        except FileNotFoundError:
            raise NotFound(f"There is no secret {name!r}. Store it with: stocktake secrets set {name}") from None

    def put(self, name: str, value: str) -> None:
        write_durably(self._path(name), value.encode())

    def delete(self, name: str) -> None:
        self._path(name).unlink(missing_ok=True)

    def names(self) -> list[str]:
        return sorted(unquote(path.name.removesuffix(_SUFFIX)) for path in self._folder.glob(f"*{_SUFFIX}"))

    def admin_key(self) -> str | None:
        return self._settings.get("STOCKTAKE_ADMIN_KEY") or None

    def _path(self, name: str) -> Path:
        return self._folder / (quote(name, safe="") + _SUFFIX)
