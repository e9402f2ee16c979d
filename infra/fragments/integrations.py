"""The worker deletes the secrets that were taken out of settings: when their integration goes, or their probe ends."""

from infra.fragment import WORKER, Fragment, Grant
from infra.fragments.secrets import STORED_SECRETS
from infra.stage import Stage


def fragment(stage: Stage) -> Fragment:
    return Fragment(grants=[Grant([WORKER], ["secretsmanager:DeleteSecret"], [f"{STORED_SECRETS}@*"])])
