from typing import Protocol


class Secrets(Protocol):
    def get(self, name: str) -> str:
        """Reads afresh, so a rotated secret is used at once. Raises NotFound."""

    def put(self, name: str, value: str) -> None: ...

    def delete(self, name: str) -> None:
        """Deleting what is not there is no error."""

    def names(self) -> list[str]: ...

    def admin_key(self) -> str | None:
        """The key named `admin`, if the home provides one."""
