"""What the program tells operators and other systems. Only AWS has anyone to tell; embedded, it is logged."""

from collections.abc import Mapping
from typing import Protocol


class Events(Protocol):
    def count(self, metrics: Mapping[str, float]) -> None: ...

    def publish(self, what: str, detail: Mapping[str, object]) -> None:
        """Raises unless the event was accepted."""

    def subscribe(self, topic: str, address: str) -> bool:
        """Whether the address receives email. If it was never asked, it is sent a request to confirm."""

    def email(self, topic: str, address: str, subject: str, text: str) -> None: ...
