"""Collibra's own clients against a running server."""

import json

import collibra_core
import collibra_importer
from collibra_connector import CollibraConnector

from tests.support.commands import PART_OF, tables
from tests.support.environment import ADMIN_KEY
from tests.support.metamodel import OWN_TYPES, USING_OWN_TYPES, uuid
from tests.support.tables import HEADER, TEMPLATE, as_csv, as_excel, row


def client(sdk, server):
    return sdk.ApiClient(sdk.Configuration(host=f"{server.url}/rest/2.0", username="admin", password=ADMIN_KEY))


def test_the_importer_sdk_runs_cycles_from_csv_and_excel(server, tmp_path):
    imports, rows = collibra_importer.ImportApi(client(collibra_importer, server)), [HEADER, row("a"), row("b")]
    (first := tmp_path / "first.csv").write_bytes(as_csv(rows))
    (second := tmp_path / "second.xlsx").write_bytes(as_excel(rows[:2]))
    table = {"template": json.dumps(TEMPLATE), "header_row": True}

    job = imports.synchronize_csv_in_job("s", ";", '"', "\\", file=str(first), **table)
    server.api.wait({"id": job.id, "state": job.state})
    assert server.api.names() == ["a", "b"]
    imports.synchronize_batch_excel_in_job("s", file=str(second), sheet_index=0, **table)
    job = imports.synchronize_finalize_in_job("s")
    server.api.wait({"id": job.id, "state": job.state})

    assert server.api.names() == ["a"]


def test_the_connector_runs_cycles(server):
    connector = CollibraConnector(api=server.url, username="admin", password=ADMIN_KEY)
    assert connector.test_connection()

    for names in ("ab", "a"):
        connector.import_api.synchronize_batch_json_in_job("s", file=json.dumps(tables(*names)).encode())
        job = connector.import_api.synchronize_finalize_in_job("s")
        server.api.wait(job.json())
        assert server.api.names() == list(names)


def test_the_core_sdk_accepts_every_reply(server):
    core = client(collibra_core, server)
    server.api.post("/v1/metamodel", {"results": OWN_TYPES})
    server.api.load(USING_OWN_TYPES)
    domain = collibra_core.DomainsApi(core).find_domains(name="Reports").results[0].id

    def add(name, kind):
        request = {"name": name, "domainId": domain, "typeId": kind}
        return collibra_core.AssetsApi(core).add_asset(add_asset_request=request).id

    table, key = add("t", "00000000-0000-0000-0000-000000031007"), add("c", "00000000-0000-0000-0000-000000031008")
    relation = {"sourceId": key, "targetId": table, "typeId": PART_OF}
    attribute = {"assetId": table, "typeId": uuid(5), "value": "2027-01-31"}

    assert collibra_core.RelationsApi(core).add_relation(add_relation_request=relation).target.name == "t"
    assert collibra_core.AttributesApi(core).add_attribute(add_attribute_request=attribute).value == 1_801_353_600_000
    assert (
        collibra_core.AssetsApi(core).add_tags_to_asset(table, add_asset_tags_request={"tagNames": ["x"]})[0].name
        == "x"
    )
    assert collibra_core.MappingsApi(core).find_mappings().total == 2
    assert collibra_core.ResponsibilitiesApi(core).find_responsibilities().results[0].role.name == "Author"
    assert len(collibra_core.ComplexRelationsApi(core).find_complex_relations().results[0].legs) == 2
    assert len(collibra_core.ComplexRelationTypesApi(core).get_complex_relation_type(uuid(8)).leg_types) == 2
    assert collibra_core.UsersApi(core).get_user(uuid(10)).user_name == "kim"
    sessions = collibra_core.AuthenticationSessionsApi(core)
    assert sessions.login(login_request={"username": "admin", "password": ADMIN_KEY}).csrf_token
