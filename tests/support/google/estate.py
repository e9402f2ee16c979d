"""What a Google organization holds, in the JSON of the Dataplex API."""

from collections import defaultdict
from dataclasses import dataclass, field
from zlib import crc32

GOOGLE = "655216118709"
CUSTOM = "404799090046"
_TIME = "2026-12-01T10:00:00.123456Z"


def number_of(project):
    return str(10**11 + crc32(project.encode()))


def column(name, data_type="STRING", *fields, **more):
    kind = "STRUCT" if fields else "STRING" if data_type == "STRING" else "OTHER"
    nested = {"fields": list(fields)} if fields else {}
    return {"name": name, "dataType": data_type, "metadataType": kind, "mode": "NULLABLE", **nested, **more}


@dataclass
class Entry:
    id: str
    type: str
    description: str = ""
    labels: dict = field(default_factory=dict)
    # By key. Those that the entry's type requires come with their data in the default view.
    required: dict = field(default_factory=dict)
    optional: dict = field(default_factory=dict)

    def tag(self, aspect_type, data, path=""):
        """`aspect_type` is `location.id`, or the id alone for one of Google's own."""
        key = f"{CUSTOM}.{aspect_type}" if "." in aspect_type else f"{GOOGLE}.global.{aspect_type}"
        self.optional[f"{key}@Schema.{path}" if path else key] = data
        return self

    def json(self, project, location, group):
        """The project is a number in the name and an id in the parent's, as Google has it."""
        below = f"locations/{location}/entryGroups/{group}/entries"
        source = {
            "resource": self.id.partition("/")[2],
            "system": "BIGQUERY" if group == "@bigquery" else "CLOUD_SQL",
            "displayName": self.id.rpartition("/")[2],
            "description": self.description,
            "labels": self.labels,
            "location": location,
        }
        is_top = self.type.endswith(("-dataset", "-instance"))
        return {
            "name": f"projects/{number_of(project)}/{below}/{self.id}",
            "entryType": f"projects/{GOOGLE}/locations/global/entryTypes/{self.type}",
            "createTime": _TIME,
            "updateTime": _TIME,
            "parentEntry": "" if is_top else f"projects/{project}/{below}/{self.id.rsplit('/', 2)[0]}",
            "entrySource": {name: value for name, value in source.items() if value},
        }


def aspect_json(key, data):
    kind, _, path = key.partition("@")
    fields = {"aspectType": aspect_type_name(kind), "path": path, "data": data, "updateTime": _TIME}
    return {name: value for name, value in fields.items() if value}


def aspect_type_name(key):
    project, location, type_id = key.partition("@")[0].split(".")
    return f"projects/{project}/locations/{location}/aspectTypes/{type_id}"


class Estate:
    def __init__(self):
        self.projects = ["acme"]
        # As Google lists them: without the multi-regions.
        self.locations = ["europe-west1", "us-central1"]
        # (project, location, group) to entries by id.
        self.groups = defaultdict(dict)
        # (project, location) to products by id, each with its fields and its assets' resources by id.
        self.products = defaultdict(dict)
        # (project, location) to metadata templates by id.
        self.aspect_types = defaultdict(dict)

    def dataset(self, name, project="acme", location="eu", **more):
        entry = Entry(f"bigquery.googleapis.com/projects/{project}/datasets/{name}", "bigquery-dataset", **more)
        return self.groups[project, location, "@bigquery"].setdefault(entry.id, entry)

    def table(self, path, *columns, project="acme", location="eu", kind="table", partitioning=None, **more):
        dataset, name = path.split(".")
        entry = Entry(f"{self.dataset(dataset, project, location).id}/tables/{name}", f"bigquery-{kind}", **more)
        entry.required = {
            f"{GOOGLE}.global.schema": {"fields": list(columns) or [column("id", "INTEGER")]},
            f"{GOOGLE}.global.bigquery-{kind}": {"type": kind.upper()}
            | ({"partitioning": partitioning} if partitioning else {}),
        }
        self.groups[project, location, "@bigquery"][entry.id] = entry
        return entry

    def sql_table(self, engine, path, *columns, project="acme", location="us-central1", **schema):
        """`path` is instance.database.schema.table, without the schema for MySQL. Returns those entries."""
        entries, entry_id = [], f"cloudsql.googleapis.com/projects/{project}/locations/{location}"
        words = ["instance", "database", *([] if engine == "mysql" else ["schema"]), "table"]
        for word, name in zip(words, path.split("."), strict=True):
            entry_id += f"/{word}s/{name}"
            entry = Entry(entry_id, f"cloudsql-{engine}-{word}")
            entries.append(self.groups[project, location, "@cloudsql"].setdefault(entry_id, entry))
        entries[0].required = {f"{GOOGLE}.global.cloudsql-instance": {"dataplexEnabled": True}}
        entries[-1].required = {f"{GOOGLE}.global.schema": {"fields": list(columns) or [column("id")], **schema}}
        return entries

    def drop(self, *dropped):
        for entries in self.groups.values():
            for entry in dropped:
                entries.pop(entry.id, None)

    def product(self, name, assets, project="acme", location="eu", **fields):
        self.products[project, location][name] = (fields, {port: f"//{entry.id}" for port, entry in assets.items()})
