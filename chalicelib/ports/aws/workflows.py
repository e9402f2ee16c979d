import msgspec
from botocore.exceptions import ClientError

from chalicelib.ports.aws.clients import client, error_code
from chalicelib.ports.workflows import Turn


class StepFunctionsWorkflows:
    def __init__(self, arn_prefix: str) -> None:
        """A state machine's ARN is the prefix followed by the workflow's name."""
        self._prefix = arn_prefix

    def start(self, workflow: str, turn: Turn) -> None:
        try:
            client("stepfunctions").start_execution(
                stateMachineArn=self._prefix + workflow, name=turn.execution, input=msgspec.json.encode(turn).decode()
            )
        except ClientError as error:
            if error_code(error) != "ExecutionAlreadyExists":
                raise

    def is_running(self, workflow: str, execution: str) -> bool:
        arn = f"{self._prefix.replace(':stateMachine:', ':execution:')}{workflow}:{execution}"
        try:
            return bool(client("stepfunctions").describe_execution(executionArn=arn)["status"] == "RUNNING")
        except ClientError as error:
            if error_code(error) == "ExecutionDoesNotExist":
                return False
            raise
