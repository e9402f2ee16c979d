"""Short ways to write import commands."""

COMMUNITY = {"name": "Data"}
DOMAIN = {"name": "Warehouse", "community": COMMUNITY}
CONTAINERS = [
    {"resourceType": "Community", "identifier": COMMUNITY},
    {"resourceType": "Domain", "identifier": DOMAIN, "type": {"name": "Physical Data Dictionary"}},
]

PART_OF = "00000000-0000-0000-0000-000000007042"
IN_TABLE, HAS_COLUMNS = f"{PART_OF}:TARGET", f"{PART_OF}:SOURCE"
MISSING = "00000000-0000-0000-0000-000000005066"
MARK = {"finalizationStrategy": "CHANGE_STATUS", "missingAssetStatusId": MISSING}


def ref(name):
    return {"name": name, "domain": DOMAIN}


def asset(name, type="Table", attributes=None, relations=None, status=None, **fields):
    """Attributes map a type to a value or a list; relations map a key to names."""
    command = {"resourceType": "Asset", "identifier": ref(name), **fields}
    if type:
        command["type"] = {"name": type}
    if status:
        command["status"] = {"name": status}
    if attributes is not None:
        command["attributes"] = {
            key: [{"value": value} for value in (values if isinstance(values, list) else [values])]
            for key, values in attributes.items()
        }
    if relations is not None:
        command["relations"] = {key: [ref(other) for other in others] for key, others in relations.items()}
    return command


def column(name, table, **fields):
    return asset(name, "Column", relations={IN_TABLE: [table]}, **fields)


def tables(*names):
    return [*CONTAINERS, *map(asset, names)]


def warehouse(table_count, columns=24, first=0):
    """Tables with columns that have three attributes and a relation each."""
    commands = list(CONTAINERS)
    for number in range(first, first + table_count):
        table = f"warehouse>sales>table_{number}"
        commands.append(asset(table, displayName=f"table_{number}"))
        for position in range(columns):
            attributes = {
                "Technical Data Type": "varchar(80)",
                "Column Position": str(position + 1),
                "Is Nullable": "true",
            }
            commands.append(
                column(f"{table}>col_{position}(column)", table, attributes=attributes, displayName=f"col_{position}")
            )
    return commands
