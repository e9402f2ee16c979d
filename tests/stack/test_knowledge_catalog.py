from tests.support.google.estate import column
from tests.support.google.integration import Gcp
from tests.support.google.server import running_google


def test_the_worker_reads_knowledge_catalog_with_a_key_and_then_as_its_role(stack):
    with running_google() as google:
        google.estate.table("sales.orders", column("addr", "RECORD", column("city")))
        refunds = google.estate.table("sales.refunds")
        gcp = Gcp(stack.api, google)

        gcp.sync(projects=["acme"], locations=["eu"])

        assert gcp.api.names(name="GCP>acme>sales>orders>") == [
            "GCP>acme>sales>orders>addr(column)",
            "GCP>acme>sales>orders>addr>city(column)",
        ]

        gcp.store_secret(google.federation())
        google.estate.drop(refunds)

        assert gcp.api.changes(gcp.run()) == [
            ("missing", "GCP>acme>sales>refunds"),
            ("missing", "GCP>acme>sales>refunds>id(column)"),
        ]
        assert google.federated
