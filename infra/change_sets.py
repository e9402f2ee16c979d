"""Brings a CloudFormation stack in line with a template, from whatever state it is in."""

import time
from itertools import takewhile
from typing import Any
from uuid import uuid4

from botocore.exceptions import ClientError, WaiterError

from chalicelib.errors import Busy, Invalid

_CAPABILITIES = ["CAPABILITY_NAMED_IAM", "CAPABILITY_AUTO_EXPAND"]
_NOTHING_TO_DO = ("didn't contain changes", "No updates are to be performed")
_SUCCEEDED = ("CREATE_COMPLETE", "UPDATE_COMPLETE", "IMPORT_COMPLETE")
_PATIENCE = {"Delay": 1, "MaxAttempts": 3600}


def apply_template(cloudformation: Any, stack: str, template_url: str) -> dict[str, str]:
    """Returns the stack's outputs."""
    kind = _prepare(cloudformation, stack)
    change = {"StackName": stack, "ChangeSetName": f"deploy-{uuid4()}"}
    cloudformation.create_change_set(
        **change,
        ChangeSetType=kind,
        TemplateURL=template_url,
        Capabilities=_CAPABILITIES,
        ImportExistingResources=kind == "CREATE",
    )
    if _has_changes(cloudformation, change):
        _execute(cloudformation, change, kind)
    else:
        print("The stack is up to date.")
    outputs = cloudformation.describe_stacks(StackName=stack)["Stacks"][0]["Outputs"]
    return {output["OutputKey"]: output["OutputValue"] for output in outputs}


def _prepare(cloudformation: Any, stack: str) -> str:
    try:
        status = _status(cloudformation, stack)
    except ClientError as error:
        if "does not exist" not in str(error):
            raise
        return "CREATE"
    if status == "ROLLBACK_COMPLETE":  # Its creation failed, and it can only be deleted.
        cloudformation.delete_stack(StackName=stack)
        cloudformation.get_waiter("stack_delete_complete").wait(StackName=stack, WaiterConfig=_PATIENCE)
    if status in ("ROLLBACK_COMPLETE", "REVIEW_IN_PROGRESS", "DELETE_COMPLETE"):
        return "CREATE"
    if not status.endswith("_COMPLETE"):
        raise Busy(f"{stack} is in the state {status}, so nothing was deployed. See its events in CloudFormation.")
    return "UPDATE"


def _has_changes(cloudformation: Any, change: dict[str, str]) -> bool:
    try:
        cloudformation.get_waiter("change_set_create_complete").wait(**change, WaiterConfig=_PATIENCE)
    except WaiterError as error:
        reason = error.last_response.get("StatusReason", str(error))
        cloudformation.delete_change_set(**change)
        if any(words in reason for words in _NOTHING_TO_DO):
            return False
        raise Invalid(f"CloudFormation refused the template: {reason}") from None
    return True


def _execute(cloudformation: Any, change: dict[str, str], kind: str) -> None:
    stack = change["StackName"]
    earlier = {event["EventId"] for event in cloudformation.describe_stack_events(StackName=stack)["StackEvents"]}
    print(f"Waiting for CloudFormation to {kind.lower()} the stack")
    cloudformation.execute_change_set(**change)
    while (status := _status(cloudformation, stack)).endswith("_IN_PROGRESS"):
        time.sleep(_PATIENCE["Delay"])
    if status not in _SUCCEEDED:
        raise Invalid("\n".join([f"{stack} ended as {status}:", *_failures(cloudformation, stack, earlier)]))


def _status(cloudformation: Any, stack: str) -> str:
    return str(cloudformation.describe_stacks(StackName=stack)["Stacks"][0]["StackStatus"])


def _failures(cloudformation: Any, stack: str, earlier: set[str]) -> list[str]:
    """Oldest first, since the first failure causes the others."""
    events = cloudformation.get_paginator("describe_stack_events").paginate(StackName=stack).search("StackEvents")
    recent = takewhile(lambda event: event["EventId"] not in earlier, events)
    failed = [event for event in recent if event["ResourceStatus"].endswith("_FAILED")]
    return [f"  {event['LogicalResourceId']}: {event.get('ResourceStatusReason')}" for event in reversed(failed)]
