import pytest
from moto import mock_aws

from chalicelib.ports.aws.clients import client
from tests.support.glue import glue_double
from tests.support.lake import Lake
from tests.support.stepping import Stepper


@pytest.fixture
def stepper(tmp_path):
    """An embedded home beside a mock AWS. Its jobs never really wait."""
    with mock_aws():
        yield Stepper(tmp_path / "store", STOCKTAKE_CRAWLER_ROLE="arn:aws:iam::123456789012:role/crawler")


@pytest.fixture
def lake(stepper):
    with glue_double(client("s3")) as glue:
        yield Lake(stepper.api, glue)


@pytest.fixture
def aws_lake(aws):
    with glue_double(client("s3")) as glue:
        yield Lake(aws.api, glue)
