"""A CSV file whose columns are named after a flow's fields."""

import csv
import io
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from pointwright.actions import MAX_TEXT_LENGTH
from pointwright.agent.aliases import Aliases
from pointwright.agent.secrets import PLACEHOLDER
from pointwright.agent.traces.fields import Field, bare_label
from pointwright.errors import PointwrightError
from pointwright.files import read_text

MAX_BYTES = 20_000_000
_TOTAL = re.compile(r"(grand |sub)?totals?:?|sum(me)?:?|gesamt:?", re.IGNORECASE)
_OTHER_DELIMITERS = {";": "semicolons", "\t": "tabs", "|": "bars"}


class Row(NamedTuple):
    line: int
    values: dict[Field, str]  # A field with no column keeps its recorded value.


def read_rows(path: Path, fields: Sequence[Field], aliases: Aliases) -> list[Row]:
    if path.is_file() and path.stat().st_size > MAX_BYTES:
        raise PointwrightError(f"{path} is over {MAX_BYTES // 10**6} MB. Split it.")
    records = _records(path)
    if len(records) < 2:
        raise PointwrightError(f"{path} has no rows under a header. {_listing(fields)}")
    header = records[0][1]
    # A spreadsheet also saves columns that were once in use.
    columns = {
        place: _field_for(name, fields, aliases, path)
        for place, name in enumerate(header)
        if name or any(cells[place : place + 1] not in ([], [""]) for _, cells in records)
    }
    for place, field in columns.items():
        if list(columns.values()).count(field) > 1:
            raise PointwrightError(f'{path} has two columns for the field "{header[place]}". Remove one.')
    rows = []
    for line, cells in records[1:]:
        where = f"Line {line} of {path}"
        if len(cells) != len(header):
            raise PointwrightError(
                f"{where} has {len(cells)} cells, and the header has {len(header)}. Give each column a cell, and put "
                "quotes around a value with a comma."
            )
        if cells == header:
            raise PointwrightError(f"{where} repeats the header. Remove it.")
        if _is_no_data(cells):
            raise PointwrightError(f"{where} looks like a total or a row of units. Remove it, or fill its empty cells.")
        for place, field in columns.items():
            _check_cell(cells[place], field, where)
        given = {field: cells[place] for place, field in columns.items()}
        rows.append(Row(line, {field: given.get(field, field.recorded) for field in fields}))
    return rows


def _records(path: Path) -> list[tuple[int, list[str]]]:
    """Each with the line that it starts on. Empty ones are left out."""
    text = read_text(path)
    if "\0" in text:
        raise PointwrightError(f"{path} is not UTF-8 text. Save it as CSV in UTF-8.")
    reader, records, line = csv.reader(io.StringIO(text, newline=None), strict=True, skipinitialspace=True), [], 1
    try:
        for cells in reader:
            if any(cells := [cell.strip() for cell in cells]):
                records.append((line, cells))
            line = reader.line_num + 1
    except csv.Error as error:
        if not records:
            _refuse_other_delimiter(text.lstrip().partition("\n")[0], path)
        raise PointwrightError(f"Line {line} of {path} is not valid CSV ({error}). Check its quotes.") from None
    return records


def _is_no_data(cells: list[str]) -> bool:
    filled = list(filter(None, cells))
    return len(filled) < len(cells) and bool(_TOTAL.fullmatch(filled[0]) or not re.search(r"\w", "".join(filled)))


def _field_for(column: str, fields: Sequence[Field], aliases: Aliases, path: Path) -> Field:
    label, number = re.fullmatch(r"(.*?)( #\d+)?", bare_label(column), re.DOTALL).groups("")  # type: ignore[union-attr]
    exact = [field for field in fields if field.name == label + number]
    fitting = exact or [
        field
        for field in fields
        if field.name.endswith(number) and aliases.same(label, field.name.removesuffix(number))
    ]
    if len(fitting) != 1:
        _refuse_other_delimiter(column, path)
        problem = "could name several fields" if fitting else "names no field"
        raise PointwrightError(f'The column "{column[:80]}" in the first row of {path} {problem}. {_listing(fields)}')
    return fitting[0]


def _refuse_other_delimiter(header: str, path: Path) -> None:
    for delimiter, name in _OTHER_DELIMITERS.items():
        if delimiter in header:
            raise PointwrightError(f"{path} separates its columns with {name}. Save it with commas.")


def _check_cell(cell: str, field: Field, where: str) -> None:
    if len(cell) > MAX_TEXT_LENGTH:
        raise PointwrightError(f'{where} has over {MAX_TEXT_LENGTH:,} characters for "{field.name}". Shorten that.')
    # Rows may come from strangers, who must not have a password typed where they can read it.
    if PLACEHOLDER.search(cell) and not PLACEHOLDER.search(field.recorded):
        raise PointwrightError(f'{where} has a secret for "{field.name}", which was recorded without one. Remove it.')


def _listing(fields: Sequence[Field]) -> str:
    return "Name columns after the fields: " + ", ".join(f'{f.name} (was "{f.recorded[:30]}")' for f in fields) + "."
