"""What `python -m infra.package` and `python -m infra.deploy` share."""

import argparse
import sys
from collections.abc import Callable
from pathlib import Path

from botocore.exceptions import BotoCoreError, ClientError

from chalicelib.errors import StocktakeError
from infra.stage import CONFIG, ROOT, Stage, load_stage

TEMPLATE, ZIP = "sam.json", "deployment.zip"


def run(action: Callable[[Stage, Path], None], description: str | None) -> None:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--stage", default="prod")
    parser.add_argument("--config", type=Path, default=CONFIG, help="where the stages' settings are")
    parser.add_argument("--dist", type=Path, default=ROOT / "dist", help="the package's folder")
    given = parser.parse_args()
    try:
        action(load_stage(given.stage, given.config), given.dist)
    except (StocktakeError, OSError, BotoCoreError, ClientError) as error:
        sys.exit(f"Error: {error}")
