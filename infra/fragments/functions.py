"""The three functions' names, sizes, logs and network."""

from chalicelib.jobs.rescue import CLOCK_TIMEOUT
from infra.fragment import API, CLOCK, FUNCTIONS, STACK, WORKER, Fragment, Grant, Json, arn, resource, sub
from infra.stage import Stage

PYTHON = "3.13"
NAMES = {API: f"{STACK}-api", WORKER: f"{STACK}-worker", CLOCK: f"{STACK}-clock"}

_NETWORKING = [
    "ec2:AssignPrivateIpAddresses",
    "ec2:CreateNetworkInterface",
    "ec2:DeleteNetworkInterface",
    "ec2:DescribeNetworkInterfaces",
    "ec2:DescribeSubnets",
    "ec2:UnassignPrivateIpAddresses",
]
# Lambda itself attaches the function to the VPC. Calls by the function's own code carry this key, so they are left out.
_BY_LAMBDA = {"Null": {"lambda:SourceFunctionArn": "true"}}


def sizes(stage: Stage) -> dict[str, Json]:
    return {
        # 1,769 MB is one whole processor.
        API: {"MemorySize": 1769, "Timeout": 29},
        WORKER: {"MemorySize": stage.worker_memory_size, "Timeout": 900, "EphemeralStorage": {"Size": 2048}},
        CLOCK: {"MemorySize": 512, "Timeout": CLOCK_TIMEOUT.seconds},
    }


def fragment(stage: Stage) -> Fragment:
    resources, grants = {}, []
    for function in FUNCTIONS:
        logs = f"/aws/lambda/{NAMES[function]}"
        resources[f"{function}Logs"] = resource(
            "Logs::LogGroup", LogGroupName=sub(logs), RetentionInDays=stage.log_retention_in_days
        )
        resources[function] = {"DependsOn": [f"{function}Logs"], "Properties": _properties(stage, function)}
        grants.append(
            Grant([function], ["logs:CreateLogStream", "logs:PutLogEvents"], [arn("logs", f"log-group:{logs}:*")])
        )
    if stage.subnet_ids:
        grants.append(Grant([WORKER], _NETWORKING, ["*"], _BY_LAMBDA))
    return Fragment(resources, grants, {**stage.environment_variables, "STOCKTAKE_STACK": STACK})


def _properties(stage: Stage, function: str) -> Json:
    properties = {
        "FunctionName": sub(NAMES[function]),
        "Runtime": f"python{PYTHON}",
        "Architectures": [stage.lambda_architecture],
        **sizes(stage)[function],
    }
    if function == WORKER and stage.subnet_ids:
        properties["VpcConfig"] = {"SubnetIds": stage.subnet_ids, "SecurityGroupIds": stage.security_group_ids}
    return properties
