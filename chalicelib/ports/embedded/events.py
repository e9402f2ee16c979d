import logging
from collections.abc import Mapping

log = logging.getLogger("stocktake")


class LoggedEvents:
    def count(self, metrics: Mapping[str, float]) -> None:
        log.debug("Metrics", extra={"metrics": dict(metrics)})
