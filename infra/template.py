"""Chalice's template, merged with the fragments."""

import json

from chalicelib.errors import Invalid
from infra.fragment import FUNCTIONS, Json, filled_in, role, sub, whole_stack
from infra.stage import Stage

_MAX_POLICY_CHARACTERS = 10_240
_MAX_VARIABLES_BYTES = 4096
_LONGEST = {"AWS::AccountId": "0" * 12, "AWS::Region": "ap-southeast-1", "AWS::Partition": "aws-us-gov"}


def merged_template(from_chalice: Json, stage: Stage) -> Json:
    stack = whole_stack(stage)
    # Chalice gives all functions one role. Each gets its own instead.
    resources = {name: made for name, made in from_chalice["Resources"].items() if made["Type"] != "AWS::IAM::Role"}
    for name, ours in stack.resources.items():
        theirs = resources.get(name, {})
        resources[name] = {**theirs, **ours, "Properties": theirs.get("Properties", {}) | ours["Properties"]}
    for function in FUNCTIONS:
        resources[f"{function}Role"] = role("lambda", stack.grants_of(function))
        resources[function]["Properties"] |= {
            "Role": {"Fn::GetAtt": [f"{function}Role", "Arn"]},
            "Environment": {"Variables": {name: sub(value) for name, value in stack.environment.items()}},
            "Tags": {"stocktake:stage": stage.name},
        }
    _check_sizes(filled_in(resources, {**_LONGEST, "AWS::StackName": stage.stack}))
    return from_chalice | {
        "Description": "Stocktake keeps a data catalog true to the systems it describes",
        "Metadata": {"Stage": stage.name},
        "Resources": resources,
        "Outputs": from_chalice["Outputs"] | {name: {"Value": sub(value)} for name, value in stack.outputs.items()},
    }


def _check_sizes(resources: Json) -> None:
    """AWS would refuse these only halfway through a deployment."""
    for name, resource in resources.items():
        properties = resource["Properties"]
        if _size(properties.get("Policies")) > _MAX_POLICY_CHARACTERS:
            raise Invalid(f"The policy of {name} is too long for IAM. Shorten the stage's lists by using * in names.")
        if _size(properties.get("Environment")) > _MAX_VARIABLES_BYTES:
            raise Invalid(f"The variables of {name} pass Lambda's 4 KB. Shorten environment_variables.")


def _size(part: object) -> int:
    return len(json.dumps(part, separators=(",", ":")))
