from tests.support.glue import glue_table
from tests.support.integrations import put, start
from tests.support.lake import PEOPLE, parquet


def test_each_way_of_syncing_s3_runs_on_the_stack(stack):
    api, s3, glue = stack.api, stack.client("s3"), stack.client("glue")
    s3.create_bucket(Bucket="lake-stack")
    s3.put_object(Bucket="lake-stack", Key="people/day=1/a.csv", Body=PEOPLE)
    s3.put_object(Bucket="lake-stack", Key="points/a.parquet", Body=parquet("SELECT 1 x"))
    glue.create_database(DatabaseInput={"Name": "lake_stack"})
    glue.create_table(
        DatabaseName="lake_stack", TableInput=glue_table("sales", "s3://lake-stack/sales/", {"id": "int"})
    )
    crawlers = [{"name": "all", "includePath": "s3://lake-stack/"}]
    put(api, "s3-builtin", kind="s3", crawlWith="builtin", crawlers=crawlers)
    put(api, "s3-existing", kind="s3", glueDatabases=[{"name": "lake_stack"}])
    put(api, "s3-glue", kind="s3", crawlers=crawlers)

    jobs = [start(api, name) for name in ("s3-builtin", "s3-existing", "s3-glue")]
    builtin, existing, crawled = map(api.wait, jobs)

    assert (builtin["result"], existing["result"]) == ("SUCCESS", "SUCCESS"), (builtin, existing)
    assert {
        "s3://lake-stack/people/>people>day(column)",
        "s3://lake-stack/points/>points>x(column)",
        "s3://lake-stack/sales/>sales>id(column)",
    } <= set(api.names(name="s3://lake-stack/"))
    # ministack's crawls succeed without making tables, as Glue's do where they may not read.
    assert "found no table, though s3://lake-stack/ holds files" in crawled["message"]
    assert glue.get_crawlers()["Crawlers"] == []
