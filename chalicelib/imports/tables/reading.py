"""From a table to commands, by its template or by its header."""

from chalicelib.errors import Invalid
from chalicelib.imports.commands import CommandFile
from chalicelib.imports.tables.headings import fields_named, template_from_header
from chalicelib.imports.tables.placeholders import columns_in
from chalicelib.imports.tables.table import Table, find_header
from chalicelib.imports.tables.template import Template, apply_template


def table_commands(table: Table, template: Template | None, has_header: bool) -> CommandFile:
    if not table.rows:
        raise Invalid("The file is empty. A cycle with no assets is a file with only its header.")
    if template is None:
        return apply_template(template_from_header(table), table)
    number, first = table.rows[0]
    if has_header:
        table.take_header(find_header(table, columns_in(template)))
    elif "name" in (fields := fields_named(first)) and len(fields) > 1:
        raise Invalid(f"Row {number} reads like a header, and would be imported as data. Send headerRow=true.")
    return apply_template(template, table)
