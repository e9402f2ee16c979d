from tests.support.integrations import put, run


def test_records_are_synced_both_ways_by_the_deployed_worker(stack, postgres):
    api = stack.api
    for table in ("crm", "shop"):
        postgres.execute(f"CREATE TABLE {table} (id serial PRIMARY KEY, name text, updated timestamptz DEFAULT now())")
    a, b = ({"kind": "sql", "url": postgres.url, "table": table, "updated": "updated"} for table in ("crm", "shop"))
    put(api, "people", kind="records", direction="both", a=a, b=b, fields=[{"a": "name", "b": "name"}], conflicts="b")
    postgres.execute("INSERT INTO crm (name) VALUES ('John'), ('Jane')")
    assert run(api, "people")["message"] == "Records: 2 added."

    postgres.execute("UPDATE crm SET name = 'Jon' WHERE id = 1; UPDATE shop SET name = 'Johny' WHERE id = 1")
    job = run(api, "people")

    assert postgres.query("SELECT name FROM crm ORDER BY id") == [("Johny",), ("Jane",)]
    assert api.changes(job) == [("updated", "a 1")]
    assert [conflict["a"]["value"] for conflict in api.results("/v1/integrations/people/conflicts")] == ["Jon"]
