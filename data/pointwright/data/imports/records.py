"""Finding annotation files, and reading their records from JSON or JSON Lines."""

import re
from collections.abc import Iterator
from pathlib import Path

from pydantic import BaseModel

from pointwright.config import validate
from pointwright.errors import PointwrightError
from pointwright.files import parse_json, read_text

_STARTS_WITH_A_WHOLE_OBJECT = re.compile(r"\s*\{[^\r\n]*\}[ \t]*[\r\n]\s*\{")


def find_files(path: Path, *patterns: str) -> list[Path]:
    """`path` if it is a file, else the files in it that match the first pattern to match any."""
    if path.is_file():
        return [path]
    if not path.exists():
        raise PointwrightError(f"There is no file or folder {path}. Check the path.")
    for pattern in patterns:
        if files := sorted(file for file in path.glob(pattern) if file.is_file() and not file.name.startswith(".")):
            return files
    raise PointwrightError(f"There is no {patterns[0]} in {path}. Name the annotation file, or its folder.")


def read_records[Model: BaseModel](file: Path, schema: type[Model]) -> Iterator[tuple[str, Model]]:
    """Each record, with the words that name it in a message."""
    for where, value in _values(file):
        yield where, check_record(schema, value, where)


def check_record[Model: BaseModel](schema: type[Model], value: object, where: str) -> Model:
    if not isinstance(value, dict):
        raise PointwrightError(f"{where} is not a JSON object. Check that the file is in the format that you named.")
    return validate(schema, value, where)


def _values(file: Path) -> Iterator[tuple[str, object]]:
    text = read_text(file)
    # The suffix says little: both layouts are common under .json.
    if _STARTS_WITH_A_WHOLE_OBJECT.match(text) or (file.suffix == ".jsonl" and not text.lstrip().startswith("[")):
        for number, line in enumerate(re.split(r"\r\n?|\n", text), 1):
            if line.strip():
                where = f"{file.name} line {number}"
                yield where, parse_json(line, where)
    else:
        whole = parse_json(text, str(file))
        for index, value in enumerate(whole if isinstance(whole, list) else [whole]):
            yield f"{file.name}:{index}", value
