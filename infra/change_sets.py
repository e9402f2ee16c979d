"""Brings a CloudFormation stack in line with a template, from whatever state it is in."""

import json
import time
from collections.abc import Callable
from itertools import takewhile
from typing import Any
from uuid import uuid4

from botocore.exceptions import ClientError, WaiterError

from chalicelib.errors import Busy, Invalid
from infra.fragment import Json

_CAPABILITIES = ["CAPABILITY_NAMED_IAM", "CAPABILITY_AUTO_EXPAND"]
_NOTHING_TO_DO = ("didn't contain changes", "No updates are to be performed")
_SUCCEEDED = ("CREATE_COMPLETE", "UPDATE_COMPLETE", "IMPORT_COMPLETE")
# Such a stack holds nothing, and cannot be updated.
_NEVER_CREATED = ("REVIEW_IN_PROGRESS", "ROLLBACK_COMPLETE", "IMPORT_ROLLBACK_COMPLETE")
_IDENTIFIERS = ("TableName", "BucketName")
_PATIENCE = {"Delay": 1, "MaxAttempts": 3600}


def apply_template(cloudformation: Any, stack: str, template_url: str, leftovers: Callable[[], Json]) -> dict[str, str]:
    """Returns the stack's outputs. `leftovers` gives the resources, by logical id, that a new stack must take over."""
    exists = _clear_the_way(cloudformation, stack)
    if not exists and (found := leftovers()):
        _change(cloudformation, stack, "IMPORT", **_importing(found))
        exists = True
    _change(cloudformation, stack, "UPDATE" if exists else "CREATE", TemplateURL=template_url)
    outputs = cloudformation.describe_stacks(StackName=stack)["Stacks"][0]["Outputs"]
    return {output["OutputKey"]: output["OutputValue"] for output in outputs}


def _clear_the_way(cloudformation: Any, stack: str) -> bool:
    """Whether there is a stack to update."""
    try:
        status = _status(cloudformation, stack)
    except ClientError as error:
        if "does not exist" not in str(error):
            raise
        return False
    if status in _NEVER_CREATED:
        cloudformation.delete_stack(StackName=stack)
        cloudformation.get_waiter("stack_delete_complete").wait(StackName=stack, WaiterConfig=_PATIENCE)
        return False
    if not status.endswith("_COMPLETE"):
        raise Busy(f"{stack} is in the state {status}, so nothing was deployed. See its events in CloudFormation.")
    return bool(status != "DELETE_COMPLETE")


def _importing(resources: Json) -> Json:
    """An import may do nothing else, so its template holds only these."""
    wanted = [
        {
            "LogicalResourceId": name,
            "ResourceType": resource["Type"],
            "ResourceIdentifier": {key: value for key, value in resource["Properties"].items() if key in _IDENTIFIERS},
        }
        for name, resource in resources.items()
    ]
    return {"TemplateBody": json.dumps({"Resources": resources}), "ResourcesToImport": wanted}


def _change(cloudformation: Any, stack: str, kind: str, **template: Any) -> None:
    change = {"StackName": stack, "ChangeSetName": f"deploy-{uuid4()}"}
    cloudformation.create_change_set(**change, **template, ChangeSetType=kind, Capabilities=_CAPABILITIES)
    if _has_changes(cloudformation, change):
        _execute(cloudformation, change, kind)
    else:
        print("The stack is up to date.")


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
    print(f"Waiting for CloudFormation's {kind.lower()} of {stack}")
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
