"""Every job of a records integration. A rate limit is waited out between two turns at Sync."""

from chalicelib.jobs.steps import records
from chalicelib.jobs.workflow import Step, Workflow

WORKFLOW = Workflow("records", {"Sync": Step(records.sync), "GiveUp": Step(records.give_up)}, on_failure="GiveUp")
