import json

import pytest

from chalicelib.errors import Invalid
from infra.deploy import deploy
from infra.package import requirements
from infra.stage import Stage, load_stage


def test_the_shipped_stage_may_read_nothing_of_the_accounts():
    assert load_stage("prod") == Stage("prod")


@pytest.mark.parametrize(
    ("name", "settings", "words"),
    [
        ("prod", {"bucket": ["lake"]}, "unknown field `bucket`"),
        ("prod", {"buckets": ["s3://lake/"]}, "buckets"),
        ("prod", {"subnet_ids": ["subnet-1"]}, "go together"),
        ("prod-eu", {}, "letters and digits"),
    ],
)
def test_a_wrong_setting_is_named(tmp_path, name, settings, words):
    config = tmp_path / "config.json"
    config.write_text(json.dumps({"version": "2.0", "app_name": "stocktake", "stages": {name: settings}}), "utf-8-sig")

    with pytest.raises(Invalid, match=words):
        load_stage(name, config)


def test_an_unknown_stage_is_refused():
    with pytest.raises(Invalid, match="only prod"):
        load_stage("porod")


def test_extras_add_drivers():
    added = set(requirements(Stage("prod", extras=["sqlserver"]))) - set(requirements(Stage("prod")))

    assert [line.startswith("pymssql") for line in added] == [True]
    with pytest.raises(Invalid, match="snowflake"):
        requirements(Stage("prod", extras=["snowflak"]))


def test_another_stages_package_is_not_deployed(tmp_path):
    (tmp_path / "sam.json").write_text(json.dumps({"Metadata": {"Stage": "dev"}}))

    with pytest.raises(Invalid, match="no package for prod"):
        deploy(Stage("prod"), tmp_path)
