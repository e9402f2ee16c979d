"""The child process of `excel_file`: a workbook on standard input, its sheet or a refusal on standard output."""

import gc
import io
import re
import sys
import zipfile
from collections.abc import Callable
from contextlib import suppress
from datetime import date, datetime, time
from typing import Any

import msgspec
from python_calamine import CalamineSheet, CalamineWorkbook, CellError, PasswordError, SheetTypeEnum, SheetVisibleEnum

from chalicelib.errors import Invalid
from chalicelib.imports.tables.table import MAX_CELLS, NumberedRow

_MAX_UNPACKED_BYTES = 512 * 1024 * 1024
_MAX_MEMORY_BYTES = 3 * _MAX_UNPACKED_BYTES
_SHEETS = "xl/worksheets/"
_UNCALCULATED = re.compile(rb'<c r="(\w+)"(?: s="\d+")?(?: t="n")?><f>[^<]*</f>(?:<v ?/>|<v></v>)?</c>')
TOO_LARGE = (
    f"The workbook is too large: a sheet may span {MAX_CELLS:,} cells and the file may unpack to "
    f"{_MAX_UNPACKED_BYTES >> 20} MB. Clear any stray cell far from the table, or split the table into batches."
)

# A spreadsheet keeps 15 digits and knows no integers: what it shows as 7 it stores as 7.0.
_AS_TEXT: dict[type, Callable[[Any], str]] = {
    str: lambda text: text.strip().replace("\r\n", "\n"),
    float: lambda number: str(int(number)) if number.is_integer() else f"{number:.15g}",
    bool: lambda flag: "true" if flag else "false",
    date: date.isoformat,
    datetime: datetime.isoformat,
    time: time.isoformat,
    CellError: lambda error: str(error.value),
}


class Sheet(msgspec.Struct):
    rows: list[NumberedRow]
    faults: dict[tuple[int, int], str]
    hint: str = ""


def read_sheet(data: bytes, choice: str | int | None) -> Sheet:
    sheets = _sheets_as_xml(data)
    workbook = CalamineWorkbook.from_filelike(io.BytesIO(data))
    name = _chosen(workbook, choice)
    _check_calculated(sheets.get(f"{_SHEETS}sheet{workbook.sheet_names.index(name) + 1}.xml", b""))
    # Loading merged cells is a second pass over the sheet, and raises for OpenDocument.
    has_merges = any(b"mergeCell" in xml for xml in sheets.values()) if sheets else b"opendocument" not in data[:200]
    sheets.clear()
    sheet = workbook.get_sheet_by_name(name, load_merged_cells=has_merges)
    last_row, last_column = sheet.end or (0, 0)
    if (last_row + 1) * (last_column + 1) > MAX_CELLS:
        raise Invalid(TOO_LARGE)
    read = _as_text(_cells(sheet, has_merges))
    if len(workbook.sheet_names) > 1:
        read.hint = f" The sheet read was {name!r}; sheetName picks another of: {', '.join(workbook.sheet_names):.500}."
    return read


def _sheets_as_xml(data: bytes) -> dict[str, bytes]:
    """Empty unless the workbook is .xlsx."""
    if not data.startswith(b"PK"):
        return {}
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if sum(member.file_size for member in archive.infolist()) > _MAX_UNPACKED_BYTES:
            raise Invalid(TOO_LARGE)
        names = (name for name in archive.namelist() if name.startswith(_SHEETS) and name.endswith(".xml"))
        return {name: archive.read(name) for name in names}


def _check_calculated(xml: bytes) -> None:
    """Programs write formulas without their results, and the parser would take those cells for empty."""
    if b"</f>" in xml and (found := _UNCALCULATED.search(xml)):
        raise Invalid(
            f"Cell {found[1].decode()} holds a formula that has never been calculated. "
            "Open the workbook in a spreadsheet and save it."
        )


def _chosen(workbook: CalamineWorkbook, choice: str | int | None) -> str:
    names = workbook.sheet_names
    if choice is None:
        wanted = SheetVisibleEnum.Visible, SheetTypeEnum.WorkSheet
        found = [sheet.name for sheet in workbook.sheets_metadata if (sheet.visible, sheet.typ) == wanted]
    elif isinstance(choice, int):
        found = names[choice : choice + 1]
    else:
        found = [name for name in names if name.strip().casefold() == choice.strip().casefold()]
    if not found:
        raise Invalid(f"The workbook has no sheet {choice!r}. Its sheets, from index 0, are: {', '.join(names)}.")
    return found[0]


def _cells(sheet: CalamineSheet, has_merges: bool) -> list[list[Any]]:
    rows: list[list[Any]] = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    # A cell merged down over several rows is seen in each of them.
    for (top, column), (bottom, _) in sheet.merged_cell_ranges if has_merges else ():
        for cells in rows[top + 1 : bottom + 1]:
            if column < len(cells) and any(cell != "" for cell in cells):
                cells[column] = rows[top][column]
    return rows


def _as_text(rows: list[list[Any]]) -> Sheet:
    sheet = Sheet([], {})
    for number, cells in enumerate(rows, 1):
        if any(texts := [_AS_TEXT.get(type(cell), str)(cell) for cell in cells]):
            sheet.rows.append((number, texts))
        if CellError in map(type, cells):
            sheet.faults |= {(number, at): texts[at] for at, cell in enumerate(cells) if type(cell) is CellError}
    return sheet


def _answer(data: bytes, choice: str | int | None) -> Sheet | str:
    try:
        return read_sheet(data, choice)
    except Invalid as error:
        return str(error)
    except PasswordError:
        return "The workbook is protected by a password. Save a copy without one."
    except MemoryError:
        return TOO_LARGE
    except BaseException as error:  # The parser's panics are not Exceptions.
        if "limit exceeded" in str(error):
            return TOO_LARGE
        return f"The file cannot be read as a workbook ({str(error)[:200]}). Save it as .xlsx, or send CSV as CSV."


if __name__ == "__main__":
    gc.disable()
    with suppress(ImportError, ValueError, OSError):  # Not every system has this limit.
        import resource

        resource.setrlimit(resource.RLIMIT_AS, (_MAX_MEMORY_BYTES, _MAX_MEMORY_BYTES))
    answer = _answer(sys.stdin.buffer.read(), msgspec.json.decode(sys.argv[1]))
    sys.stdout.buffer.write(msgspec.msgpack.encode(answer))
