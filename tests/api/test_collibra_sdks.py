"""Collibra's own generated clients, unchanged, against `stocktake serve`. They validate every reply strictly."""

import gzip
import json
import time

import collibra_core
import collibra_importer
import urllib3

from tests.support.commands import HAS_COLUMNS, MISSING, asset, column, tables
from tests.support.environment import ADMIN_KEY


def client(sdk, server):
    configuration = sdk.Configuration()
    configuration.host, configuration.username, configuration.password = f"{server.url}/rest/2.0", "admin", ADMIN_KEY
    return sdk.ApiClient(configuration)


def test_two_cycles_through_the_sdks(server, tmp_path):
    importer, core = client(collibra_importer, server), client(collibra_core, server)
    imports, results = collibra_importer.ImportApi(importer), collibra_importer.ImportResultsApi(importer)
    sync_id = "nightly sync/1"

    def file(commands):
        path = tmp_path / "commands.json"
        path.write_text(json.dumps(commands))
        return str(path)

    def ended(job):
        while job.state in ("WAITING", "RUNNING"):
            time.sleep(0.01)
            job = collibra_core.JobsApi(core).get_job(job.id)
        return job

    described = asset("a", attributes={"Description": "Orders"}, relations={HAS_COLUMNS: ["a.x"]})
    first = imports.synchronize_batch_json_in_job(sync_id, file=file([*tables("b"), described, column("a.x", "a")]))
    imports.synchronize_batch_json_in_job(sync_id, file=file([column("b.x", "b")]), continue_on_error=False)
    assert ended(imports.synchronize_finalize_in_job(sync_id)).result == "SUCCESS"
    summary = results.get_import_job_summary(first.id)
    assert {entry.resource_type: entry.counters.added for entry in summary.resource_types}["ASSET"] == 3

    imports.synchronize_batch_json_in_job(sync_id, file=file([described, column("a.x", "a")]))
    second = imports.synchronize_finalize_in_job(
        sync_id, finalization_strategy="CHANGE_STATUS", missing_asset_status_id=MISSING
    )
    assert ended(second).result == "SUCCESS"

    assets = {found.name: found for found in collibra_core.AssetsApi(core).find_assets(limit=0).results}
    assert sorted(name for name, found in assets.items() if found.status.id == MISSING) == ["b", "b.x"]
    assert [
        found.value for found in collibra_core.AttributesApi(core).find_attributes(asset_id=assets["a"].id).results
    ] == ["Orders"]
    relations = collibra_core.RelationsApi(core).find_relations(target_id=assets["a"].id).results
    assert [relation.source.name for relation in relations] == ["a.x"]
    assert collibra_core.DomainsApi(core).find_domains(name="Warehouse").results[0].community.name == "Data"
    assert collibra_core.JobsApi(core).find_jobs(states=["COMPLETED"]).total == 5

    failed = ended(imports.import_json_in_job(file=file([asset("c", "Nonsense")])))
    assert results.find_import_errors(failed.id).results[0].command.indices == [1]
    assert (imports.exists(sync_id), imports.find_synchronization_infos().results[0].synchronization_id) == (
        True,
        sync_id,
    )
    imports.evict_synchronization_cache(sync_id)
    imports.remove_synchronization(sync_id)
    assert imports.exists(sync_id) is False


def test_a_chunked_and_compressed_request_arrives_whole(server):
    body, content_type = urllib3.encode_multipart_formdata({"file": json.dumps(tables("a"))})
    packed = gzip.compress(body)
    headers = {"Authorization": f"Bearer {ADMIN_KEY}", "Content-Type": content_type, "Content-Encoding": "gzip"}

    reply = urllib3.request(
        "POST", f"{server.url}/rest/2.0/import/json-job", body=iter([packed[:50], packed[50:]]), headers=headers
    )

    server.api.wait(reply.json())
    assert server.api.names() == ["a"]
