"""How long the API function takes to import, in a new process."""

import subprocess
import sys

from tests.benchmarks.report import seconds
from tests.support.processes import ROOT


def run(report):
    def python(code):
        return seconds(lambda: subprocess.run([sys.executable, "-c", code], cwd=ROOT, check=True), rounds=7)

    bare = python("pass")
    floor = python("import chalice.app, aws_lambda_powertools, msgspec") - bare
    report.figure(
        "Import the API function",
        python("import app") - bare,
        "s",
        at_most=0.6,
        beside=f"its frameworks: {floor:.2f} s",
    )
    report.figure(
        "The same, with the AWS SDK that its first call loads",
        python("import app, boto3, chalicelib.ports.aws.rows") - bare,
        "s",
    )
