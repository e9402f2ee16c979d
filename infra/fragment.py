"""What one feature adds to the stack. Each module of infra/fragments has `fragment(stage) -> Fragment`.

Resources get names that follow from the stack's, and grants and variables spell those names out. So nothing depends on
anything in a circle, and the tests can work out each function's policy and environment without CloudFormation.
"""

import pkgutil
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any

from infra import fragments
from infra.stage import Stage

Json = dict[str, Any]

# The functions, by the logical ids that Chalice gives them.
API, WORKER, CLOCK = "APIHandler", "Worker", "Clock"
FUNCTIONS = (API, WORKER, CLOCK)

STACK = "${AWS::StackName}"


@dataclass(frozen=True)
class Grant:
    functions: Sequence[str]
    actions: Sequence[str]
    # ARNs, in Fn::Sub's syntax. With none, nothing is granted.
    resources: Sequence[str]
    condition: Json | None = None


@dataclass(frozen=True)
class Fragment:
    # By logical id. An id that Chalice made is patched.
    resources: Mapping[str, Json] = field(default_factory=dict)
    grants: Sequence[Grant] = ()
    # For every function, in Fn::Sub's syntax. Those named STOCKTAKE_* arrive in `ports.settings`.
    environment: Mapping[str, str] = field(default_factory=dict)
    outputs: Mapping[str, str] = field(default_factory=dict)

    def grants_of(self, function: str) -> list[Grant]:
        return [grant for grant in self.grants if function in grant.functions and grant.resources]


def whole_stack(stage: Stage) -> Fragment:
    modules = pkgutil.iter_modules(fragments.__path__, f"{fragments.__name__}.")
    parts: list[Fragment] = [import_module(module.name).fragment(stage) for module in modules]
    return Fragment(
        _united([part.resources for part in parts]),
        [grant for part in parts for grant in part.grants],
        _united([part.environment for part in parts]),
        _united([part.outputs for part in parts]),
    )


def arn(service: str, resource: str) -> str:
    """In the stack's own account and region."""
    region = "" if service in ("iam", "s3") else "${AWS::Region}"
    account = "" if service == "s3" else "${AWS::AccountId}"
    return f"arn:${{AWS::Partition}}:{service}:{region}:{account}:{resource}"


def sub(text: str) -> Json | str:
    return {"Fn::Sub": text} if "${" in text else text


def filled_in(part: Any, known: Mapping[str, str]) -> Any:
    """A part of a template, with the known variables replaced as CloudFormation would."""
    if isinstance(part, list):
        return [filled_in(item, known) for item in part]
    if isinstance(part, dict):
        inner = {name: filled_in(item, known) for name, item in part.items()}
        return sub(inner["Fn::Sub"]) if isinstance(inner.get("Fn::Sub"), str) else inner
    if isinstance(part, str):
        return re.sub(r"\$\{([\w:.]+)\}", lambda found: known.get(found[1], found[0]), part)
    return part


def resource(kind: str, **properties: Any) -> Json:
    return {"Type": f"AWS::{kind}", "Properties": properties}


def policy(grants: Sequence[Grant]) -> Json:
    statements = [
        {"Effect": "Allow", "Action": list(grant.actions), "Resource": [sub(name) for name in grant.resources]}
        | ({"Condition": grant.condition} if grant.condition else {})
        for grant in grants
        if grant.resources
    ]
    return {"Version": "2012-10-17", "Statement": statements}


def role(service: str, grants: Sequence[Grant], **properties: Any) -> Json:
    """A role that `service` assumes. The grants' functions are not looked at."""
    trust = {"Effect": "Allow", "Principal": {"Service": f"{service}.amazonaws.com"}, "Action": "sts:AssumeRole"}
    return resource(
        "IAM::Role",
        AssumeRolePolicyDocument={"Version": "2012-10-17", "Statement": [trust]},
        Policies=[{"PolicyName": "stocktake", "PolicyDocument": policy(grants)}],
        **properties,
    )


def _united(mappings: Sequence[Mapping[str, Any]]) -> Json:
    names = [name for mapping in mappings for name in mapping]
    if twice := {name for name in names if names.count(name) > 1}:
        raise ValueError(f"Two fragments define {', '.join(sorted(twice))}")
    return {name: value for mapping in mappings for name, value in mapping.items()}
