"""A Google credential is checked when its integration is saved, so the API reads the secrets that it has stored."""

from infra.fragment import API, Fragment, Grant
from infra.fragments.secrets import STORED_SECRETS
from infra.stage import Stage


def fragment(stage: Stage) -> Fragment:
    return Fragment(grants=[Grant([API], ["secretsmanager:GetSecretValue"], [STORED_SECRETS])])
