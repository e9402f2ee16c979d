"""What the program tells operators."""

from collections.abc import Mapping
from typing import Protocol


class Events(Protocol):
    def count(self, metrics: Mapping[str, float]) -> None: ...
