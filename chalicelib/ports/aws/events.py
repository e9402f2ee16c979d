import json
import re
from collections.abc import Mapping

from aws_lambda_powertools.metrics import EphemeralMetrics, MetricUnit

from chalicelib.ports.aws.clients import client

SOURCE = "stocktake"


class CloudWatchEvents:
    def __init__(self, service: str) -> None:
        self._service = service

    def count(self, metrics: Mapping[str, float]) -> None:
        # Powertools' ordinary Metrics are shared by all threads.
        batch = EphemeralMetrics(namespace="Stocktake", service=self._service)
        for name, value in metrics.items():
            batch.add_metric(name, MetricUnit.Count, value)
        batch.flush_metrics()

    def publish(self, what: str, detail: Mapping[str, object]) -> None:
        entry = {"Source": SOURCE, "DetailType": what, "Detail": json.dumps({"stack": self._service, **detail})}
        reply = client("events").put_events(Entries=[entry])
        if reply["FailedEntryCount"]:  # The call itself succeeds.
            raise RuntimeError(f"EventBridge refused the event ({reply['Entries'][0].get('ErrorCode')})")

    def subscribe(self, topic: str, address: str) -> bool:
        pages = client("sns").get_paginator("list_subscriptions_by_topic").paginate(TopicArn=topic)
        known = [
            found["SubscriptionArn"]
            for page in pages
            for found in page["Subscriptions"]
            if found["Endpoint"] == address
        ]
        if not known:
            # One topic serves every address, and each takes only its own messages.
            only_its_own = {"FilterPolicy": json.dumps({"recipient": [address]})}
            client("sns").subscribe(TopicArn=topic, Protocol="email", Endpoint=address, Attributes=only_its_own)
        # Until it is confirmed, and once it is cancelled, a subscription has a word in place of its ARN.
        return any(subscription.startswith("arn:") for subscription in known)

    def email(self, topic: str, address: str, subject: str, text: str) -> None:
        client("sns").publish(
            TopicArn=topic,
            # SNS takes one line of fewer than 100 characters.
            Subject=re.sub(r"[^ -~]", "?", subject)[:99],
            Message=text,
            MessageAttributes={"recipient": {"DataType": "String", "StringValue": address}},
        )
