"""What commands print on stdout."""

import json
from collections.abc import Mapping, Sequence
from typing import Annotated, Any

from typer import Option

AsJson = Annotated[bool, Option("--json", help="Print one JSON value on stdout.")]


def show(value: object, text: str, *, as_json: bool) -> None:
    print(json.dumps(value, ensure_ascii=False) if as_json else text, flush=True)


def score_line(score: Mapping[str, Any]) -> str:
    if not score["n"]:
        return "no run could be judged"
    low, high = score["interval"]
    return f"{score['accuracy']:6.1%}  {score['correct']:,} of {score['n']:,}  (95% interval {low:.1%} to {high:.1%})"


def table(rows: Mapping[str, object]) -> str:
    width = max(map(len, rows))
    return "\n".join(f"{name:{width}}  {value}" for name, value in rows.items())


def columns(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("   ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
