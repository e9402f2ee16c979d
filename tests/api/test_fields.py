import pytest

from chalicelib.cli.service import Refused


def test_a_wrong_choice_is_answered_with_the_right_ones(embedded):
    with pytest.raises(Refused, match=r"at `role`\. It takes admin, reader, writer"):
        embedded.api.post("/v1/keys", {"name": "nightly", "role": "boss"})
    with pytest.raises(Refused, match=r"at `relationsAction`\. It takes ADD_OR_IGNORE, REPLACE"):
        embedded.api.load([], relationsAction="MERGE")
