"""The topic through which notifications are emailed, and the right to put events on the default bus."""

from infra.fragment import API, STACK, WORKER, Fragment, Grant, arn, resource, sub
from infra.stage import Stage


def fragment(stage: Stage) -> Fragment:
    topic = arn("sns", f"{STACK}-email")
    return Fragment(
        resources={"EmailTopic": resource("SNS::Topic", TopicName=sub(f"{STACK}-email"))},
        grants=[
            Grant([API, WORKER], ["sns:ListSubscriptionsByTopic", "sns:Subscribe"], [topic]),
            Grant([WORKER], ["sns:Publish"], [topic]),
            Grant([WORKER], ["events:PutEvents"], [arn("events", "event-bus/default")]),
        ],
        environment={"STOCKTAKE_EMAIL_TOPIC": topic},
    )
