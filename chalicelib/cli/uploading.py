"""Getting a local file to the service."""

from chalicelib.cli.service import Fields, Service


def file_fields(service: Service, data: bytes) -> Fields:
    """The form fields by which an import call gets this file."""
    return {"file": data}
