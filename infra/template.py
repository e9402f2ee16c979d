"""Chalice's template, merged with the fragments."""

from infra.fragment import FUNCTIONS, Json, role, sub, whole_stack
from infra.stage import Stage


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
    return from_chalice | {
        "Description": "Stocktake keeps a data catalog true to the systems it describes",
        "Metadata": {"Stage": stage.name},
        "Resources": resources,
        "Outputs": from_chalice["Outputs"] | {name: {"Value": sub(value)} for name, value in stack.outputs.items()},
    }
