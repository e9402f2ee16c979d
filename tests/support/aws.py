"""The AWS home on moto: app.py's own handlers, run by the real state machine definitions."""

import json
import os
import threading
import time
from contextlib import contextmanager

import boto3
from chalice.local import LambdaContext
from moto import mock_aws
from moto.awslambda_simple.models import LambdaSimpleBackend
from moto.dynamodb.responses import DynamoHandler

import app
from chalicelib import wiring
from chalicelib.jobs.workflow import all_workflows
from chalicelib.ports.aws.table import item_model
from infra.state_machines import WORKER, definition
from tests.support.environment import ADMIN_KEY
from tests.support.homes import Home

ACCOUNT = "123456789012"
STACK = "stocktake-test"
_MOTO = {"stepfunctions": {"execute_state_machine": True}, "lambda": {"use_docker": False}}
_TICK_EVENT = {"version": "0", "id": "1", "account": ACCOUNT, "region": "us-east-1", "source": "aws.events"} | {
    "detail-type": "Scheduled Event",
    "detail": {},
    "time": "2027-01-01T00:00:00Z",
    "resources": [],
}


def _context(function):
    return LambdaContext(function, 1024, max_runtime_ms=900_000)


def _invoke(self, function_name, qualifier, body, headers, response_headers):
    try:
        result = app.worker(json.loads(body), _context("worker"))
    except Exception as error:
        response_headers["x-amz-function-error"] = "Unhandled"
        result = {"errorType": type(error).__name__, "errorMessage": str(error)}
    return json.dumps(result).encode()


def _serialised(call_action, lock=threading.RLock()):  # noqa: B008
    def one_at_a_time(self):
        with lock:
            return call_action(self)

    return one_at_a_time


# Without Docker, moto's Lambda only echoes. And its DynamoDB takes no locks, so conditions could be won twice.
LambdaSimpleBackend.invoke = _invoke
DynamoHandler.call_action = _serialised(DynamoHandler.call_action)


@contextmanager
def aws_home():
    with mock_aws(config=_MOTO):
        settings = _create_stack()
        os.environ.update(settings)
        wiring.lambda_ports.cache_clear()
        try:
            yield Home(
                wiring.lambda_ports(),
                lambda event: app.app(event, _context("api")),
                lambda: app.clock(_TICK_EVENT, _context("clock")),
            )
            wait_for_executions()
        finally:
            for name in settings:
                del os.environ[name]


def wait_for_executions():
    states, deadline = boto3.client("stepfunctions"), time.monotonic() + 60
    for machine in states.list_state_machines()["stateMachines"]:
        while any(
            execution["status"] == "RUNNING"
            for execution in states.list_executions(stateMachineArn=machine["stateMachineArn"])["executions"]
        ):
            assert time.monotonic() < deadline, "An execution was still running when the test ended"
            time.sleep(0.02)


def _create_stack():
    item_model(STACK).create_table()
    boto3.client("s3").create_bucket(Bucket=STACK)
    admin_key = boto3.client("secretsmanager").create_secret(Name=f"{STACK}/admin-key", SecretString=ADMIN_KEY)
    states = boto3.client("stepfunctions")
    for workflow in all_workflows():
        states.create_state_machine(
            name=f"{STACK}-{workflow.name}",
            definition=json.dumps(definition(workflow)).replace(WORKER, "worker"),
            roleArn=f"arn:aws:iam::{ACCOUNT}:role/states",
        )
    return {
        "STOCKTAKE_STACK": STACK,
        "STOCKTAKE_TABLE": STACK,
        "STOCKTAKE_BUCKET": STACK,
        "STOCKTAKE_ADMIN_KEY_ARN": admin_key["ARN"],
        "STOCKTAKE_WORKFLOW_PREFIX": f"arn:aws:states:us-east-1:{ACCOUNT}:stateMachine:{STACK}-",
    }
