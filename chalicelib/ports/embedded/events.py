import logging
from collections.abc import Mapping

log = logging.getLogger("stocktake")


class LoggedEvents:
    def count(self, metrics: Mapping[str, float]) -> None:
        log.debug("Metrics", extra={"metrics": dict(metrics)})

    def publish(self, what: str, detail: Mapping[str, object]) -> None:
        log.debug(what, extra={"detail": dict(detail)})

    def subscribe(self, topic: str, address: str) -> bool:
        return False

    def email(self, topic: str, address: str, subject: str, text: str) -> None:
        log.debug("Email", extra={"subject": subject})
