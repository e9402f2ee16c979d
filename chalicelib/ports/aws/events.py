from collections.abc import Mapping

from aws_lambda_powertools.metrics import EphemeralMetrics, MetricUnit


class CloudWatchEvents:
    def __init__(self, service: str) -> None:
        self._service = service

    def count(self, metrics: Mapping[str, float]) -> None:
        # Powertools' ordinary Metrics are shared by all threads.
        batch = EphemeralMetrics(namespace="Stocktake", service=self._service)
        for name, value in metrics.items():
            batch.add_metric(name, MetricUnit.Count, value)
        batch.flush_metrics()
