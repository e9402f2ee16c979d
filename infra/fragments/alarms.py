"""Alarms, and the topic that they are sent to."""

from infra.fragment import CLOCK, STACK, Fragment, Json, resource, sub
from infra.fragments.functions import NAMES
from infra.stage import Stage

_OURS = {"Namespace": "Stocktake", "Dimensions": [{"Name": "service", "Value": sub(STACK)}]}
_CLOCK = {"Namespace": "AWS/Lambda", "Dimensions": [{"Name": "FunctionName", "Value": sub(NAMES[CLOCK])}]}


def fragment(stage: Stage) -> Fragment:
    subscriptions = [{"Protocol": "email", "Endpoint": address} for address in stage.alarm_emails]
    return Fragment(
        resources={
            "AlarmTopic": resource("SNS::Topic", TopicName=sub(f"{STACK}-alarms"), Subscription=subscriptions),
            "FailedJobsAlarm": _alarm(_OURS, "JobsFailed", 1, "A job failed or was held. See: stocktake jobs"),
            "StuckJobsAlarm": _alarm(_OURS, "JobsStuck", 1, "A job is taking too long. See: stocktake jobs"),
            "ClockAlarm": _alarm(_CLOCK, "Errors", 3, "The clock keeps failing, so jobs may not start. See its log."),
        },
        outputs={"AlarmTopicArn": "${AlarmTopic}"},
    )


def _alarm(source: Json, metric: str, threshold: int, description: str) -> Json:
    return resource(
        "CloudWatch::Alarm",
        **source,
        AlarmDescription=description,
        MetricName=metric,
        Statistic="Sum",
        Period=300,
        EvaluationPeriods=1,
        Threshold=threshold,
        ComparisonOperator="GreaterThanOrEqualToThreshold",
        TreatMissingData="notBreaching",
        AlarmActions=[{"Ref": "AlarmTopic"}],
    )
