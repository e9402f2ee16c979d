"""Questions to a source, such as a connection test. Each is a job, since only the worker can reach the source."""

from collections.abc import Mapping
from typing import Any
from uuid import uuid4

import msgspec

from chalicelib.errors import Invalid, NotFound, TooLarge
from chalicelib.integrations.stored import Integration, find_integration, load_integration, partition_of
from chalicelib.jobs.integrations import MAX_SETTINGS_BYTES, checked_entry
from chalicelib.jobs.job import Job, load_job
from chalicelib.jobs.queue import accept
from chalicelib.jobs.runs import integration_job
from chalicelib.ports import Ports
from chalicelib.ports.blobs import MissingBlob
from chalicelib.ports.documents import Document
from chalicelib.ports.rows import Key


class ProbeRequest(msgspec.Struct, omit_defaults=True, rename="camel"):
    probe: str
    arguments: dict[str, Any] = {}
    # The answer becomes the integration's latest.
    is_kept: bool = False
    # Taken out of unsaved settings, and deleted when the job ends.
    secrets: list[str] = []


class LatestAnswer(Document, kw_only=True):
    integration: str
    probe: str
    job_id: str = ""

    def key(self) -> Key:
        return partition_of(self.integration), f"answer/{self.probe[:100]}"


def start_probe(
    ports: Ports,
    by: str,
    name: str,
    probe: str,
    arguments: Mapping[str, Any] | None = None,
    unsaved: Mapping[str, Any] | None = None,
) -> Job:
    """With `unsaved`, asks with those settings, and the integration need not exist."""
    job_id, secrets = str(uuid4()), dict[str, str]()
    if unsaved is None:
        integration = load_integration(ports, name)
    else:
        entry, secrets = checked_entry(ports, name, unsaved, find_integration(ports, name), f"probe-{job_id}@")
        integration = Integration(name=name, entry=entry, created_on=0, modified_on=0)
    if probe not in integration.kind.probes:
        raise NotFound(f"{name!r} has no probe {probe[:50]!r}. It has: {', '.join(integration.kind.probes) or 'none'}.")
    if len(msgspec.json.encode(arguments)) > MAX_SETTINGS_BYTES:
        raise TooLarge(f"A probe's arguments may take {MAX_SETTINGS_BYTES:,} bytes.")
    for secret, value in secrets.items():
        ports.secrets.put(secret, value)
    request = ProbeRequest(probe, dict(arguments or {}), unsaved is None and not arguments, list(secrets))
    fields = {"id": job_id, "type": "PROBE", "name": f"Probe {name}: {probe}", "created_by": by, "minor": True}
    return accept(ports, integration_job(ports, integration, "probe", request, queue=None, **fields))


def answer_of(ports: Ports, job: Job) -> Any:
    if job.type != "PROBE":
        raise NotFound(f"Job {job.id} is not a probe, so it has no answer.")
    if job.result != "SUCCESS":
        raise Invalid(job.message if job.is_finished else f"Job {job.id} has not ended yet. Poll it until it has.")
    try:
        return msgspec.json.decode(ports.blobs.get(answer_blob(job)))
    except MissingBlob:
        raise NotFound(f"The answer of job {job.id} has expired. Ask again.") from None


def latest_probe(ports: Ports, name: str, probe: str) -> Job:
    """The last that succeeded with the saved settings and no arguments."""
    latest = LatestAnswer.load(ports.rows, LatestAnswer(integration=name, probe=probe).key())
    if latest is None:
        raise NotFound(f"{name!r} has not answered {probe[:50]!r} yet. POST to this address to ask it.")
    return load_job(ports, latest.job_id)


def answer_blob(job: Job) -> str:
    return f"jobs/{job.id}/answer"
