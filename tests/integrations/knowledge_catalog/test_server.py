"""Google's own client against our loopback server, so that the server cannot drift from the real API."""

import pytest
from google.api_core import exceptions
from google.auth.credentials import AnonymousCredentials
from google.cloud import dataplex_v1 as dataplex
from google.cloud.location import locations_pb2
from google.protobuf import json_format

from tests.support.google.estate import CUSTOM, GOOGLE, column

PLACE = "projects/acme/locations/eu"
GROUP = f"{PLACE}/entryGroups/@bigquery"


class Token(AnonymousCredentials):
    def before_request(self, request, method, url, headers):
        headers["Authorization"] = "Bearer client"


@pytest.fixture
def connect(google):
    google.tokens.add("client")
    return lambda kind: kind(transport="rest", credentials=Token(), client_options={"api_endpoint": google.url})


@pytest.fixture
def catalog(connect):
    return connect(dataplex.CatalogServiceClient)


@pytest.fixture
def orders(google):
    address = column("address", "RECORD", column("city"), mode="REPEATED")
    entry = google.estate.table("sales.orders", address, description="Orders", labels={"team": "shop"})
    return entry.tag("eu.pii", {"level": 3}, "address.city").tag("eu.owner", {"name": "Ada"})


def test_every_reply_fits_googles_schema_with_no_unknown_field(google, orders):
    """The client itself passes over unknown fields, so its messages are filled strictly here."""
    estate = google.estate
    estate.sql_table("postgresql", "main.shop.public.orders")
    estate.product("shop", {"orders": orders}, displayName="Shop", ownerEmails=["a@example.com"])
    field = {"name": "tags", "type": "array", "index": 1, "arrayItems": {"name": "tag", "type": "string"}}
    estate.aspect_types["acme", "eu"]["pii"] = {"name": "pii", "type": "record", "recordFields": [field]}
    google.tokens.add("client")
    google.api.largest_page = 1
    google.api.unreachable = {"us"}
    messages = {
        f"{PLACE}/entryGroups": dataplex.ListEntryGroupsResponse,
        "projects/acme/locations/us/entryGroups": dataplex.ListEntryGroupsResponse,
        f"{GROUP}/entries": dataplex.ListEntriesResponse,
        "projects/acme/locations/us-central1/entryGroups/@cloudsql/entries": dataplex.ListEntriesResponse,
        **{f"{GROUP}/entries/{orders.id}?view={view}": dataplex.Entry for view in ("BASIC", "FULL", "CUSTOM", "ALL")},
        "projects/acme/locations/-/dataProducts": dataplex.ListDataProductsResponse,
        f"{PLACE}/dataProducts/shop/dataAssets": dataplex.ListDataAssetsResponse,
        f"{PLACE}/aspectTypes": dataplex.ListAspectTypesResponse,
        f"{PLACE}/aspectTypes/pii": dataplex.AspectType,
    }
    empty = {target: message.pb()() for target, message in messages.items()}

    for target, message in (empty | {"projects/acme/locations": locations_pb2.ListLocationsResponse()}).items():
        _, reply, _ = google.get(f"/v1/{target}", "Bearer client")
        assert json_format.ParseDict(reply, message, ignore_unknown_fields=False).ByteSize(), target


def test_entries_come_a_hundred_at_most_and_without_aspects(google, catalog):
    for number in range(130):
        google.estate.table(f"sales.t{number}")

    pages = list(catalog.list_entries({"parent": GROUP, "page_size": 1000}).pages)

    assert [len(page.entries) for page in pages] == [100, 31]
    assert not any(entry.aspects for page in pages for entry in page.entries)
    assert len(next(catalog.list_entries(parent=GROUP).pages).entries) == 10


def test_the_default_view_has_only_the_keys_of_optional_aspects(catalog, orders):
    aspects = catalog.get_entry(name=f"{GROUP}/entries/{orders.id}").aspects

    assert aspects[f"{GOOGLE}.global.schema"].data["fields"][0]["name"] == "address"
    assert not aspects[f"{CUSTOM}.eu.pii@Schema.address.city"].data


def test_views_with_data_stop_at_a_hundred_aspects(catalog, orders):
    for number in range(120):
        orders.tag("eu.pii", {"level": 1}, f"c{number}")
    pii = [f"projects/{CUSTOM}/locations/eu/aspectTypes/pii"]

    def count(view, **more):
        return len(catalog.get_entry({"name": f"{GROUP}/entries/{orders.id}", "view": view, **more}).aspects)

    assert (count("FULL"), count("ALL"), count("CUSTOM", aspect_types=pii)) == (124, 100, 100)
    assert count("CUSTOM", aspect_types=pii, paths=["Schema.c1", "Schema.c99"]) == 2


def test_the_client_finds_groups_locations_and_products(google, connect, catalog, orders):
    google.estate.product("shop", {"orders": orders})
    products = connect(dataplex.DataProductServiceClient)

    [product] = products.list_data_products(parent="projects/acme/locations/-")

    assert [asset.resource for asset in products.list_data_assets(parent=product.name)] == [f"//{orders.id}"]
    assert [group.name.rpartition("/")[2] for group in catalog.list_entry_groups(parent=PLACE)] == ["@bigquery"]
    assert len(catalog.list_locations({"name": "projects/acme"}).locations) == 2


def test_errors_are_googles(google, catalog, orders):
    google.quota = 1

    with pytest.raises(exceptions.Forbidden):
        catalog.get_entry(name=f"{GROUP}/entries/{orders.id}_gone", retry=None)
    with pytest.raises(exceptions.TooManyRequests):
        catalog.get_entry(name=f"{GROUP}/entries/{orders.id}", retry=None)
