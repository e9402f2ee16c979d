"""The calls that tests of integrations make most."""


def put(api, name="shop", **settings):
    return api.call("PUT", f"/v1/integrations/{name}", body={"kind": "fake", **settings})


def start(api, name="shop", **body):
    return api.post(f"/v1/integrations/{name}/runs", body)


def run(api, name="shop", **body):
    return api.wait(start(api, name, **body))


def remove(api, name="shop", **query):
    return api.wait(api.call("DELETE", f"/v1/integrations/{name}", query=query))


def purge(api, name="shop", **body):
    return api.wait(api.post(f"/v1/integrations/{name}/purge", body))


def state(api, name="shop"):
    return api.get(f"/v1/integrations/{name}")["state"]


def missing(api):
    return sorted(name for name, status in api.statuses().items() if status == "Missing from source")
