"""A `knowledgeCatalog` integration named gcp, pointed at the loopback server."""

from tests.support import integrations
from tests.support.client import outcome


class Gcp:
    def __init__(self, api, google):
        self.api = api
        self._google = google
        self.store_secret(google.key())

    def store_secret(self, value):
        self.api.call("PUT", "/v1/secrets/gcp", body={"value": value})

    def put(self, **settings):
        return integrations.put(self.api, "gcp", **self._google.settings(**settings))

    def run(self, expect="COMPLETED/SUCCESS", **body):
        job = integrations.run(self.api, "gcp", **body)
        assert outcome(job) == expect, (job["message"], self.log(job))
        return job

    def sync(self, **settings):
        self.put(**settings)
        return self.run()

    def log(self, job):
        return str([self.api.get(f"/v1/jobs/{job['id']}/{report}") for report in ("drift", "scopes")])

    def probe(self, name):
        job = self.api.wait(self.api.post(f"/v1/integrations/gcp/probes/{name}", {}))
        return self.api.get(f"/v1/jobs/{job['id']}/answer")["answer"] if job["result"] == "SUCCESS" else job["message"]

    def missing(self):
        return integrations.missing(self.api)

    def domains(self):
        return {name: asset["domain"]["name"] for name, asset in self.api.assets().items()}

    def types(self):
        return {name: asset["type"]["name"] for name, asset in self.api.assets().items()}
