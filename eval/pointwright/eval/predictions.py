"""Getting a benchmark's answers, from a model or from a JSON Lines file, and saving them."""

import json
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Self

from pydantic import BaseModel, FiniteFloat, Strict, model_validator

from pointwright.config import validate
from pointwright.data.benchmarks import Benchmark, Shot
from pointwright.errors import PointwrightError
from pointwright.examples import Answer, Status
from pointwright.files import parse_json, read_text, write_text
from pointwright.geometry import Point
from pointwright.grounding import Grounder
from pointwright.progress import progress

Answers = Mapping[str, Answer]
_SHOTS_AT_ONCE = 4
_Coordinate = Annotated[FiniteFloat, Strict()]  # Or `true` would be pixel 1.


def ask(grounder: Grounder, benchmark: Benchmark, save_to: Path) -> dict[str, Answer]:
    """A request that still fails after its retries ends the evaluation. It never becomes a miss."""

    def ask_shot(shot: Shot) -> dict[str, Answer]:
        answers = grounder.locate_all(shot.source(), [item.instruction for item in shot.items])
        return {item.id: answer for item, answer in zip(shot.items, answers, strict=True)}

    answers: dict[str, Answer] = {}
    pool = ThreadPoolExecutor(_SHOTS_AT_ONCE)
    try:
        with progress(f"Asking {benchmark.name}", len(benchmark.items)) as advance:
            for batch in pool.map(ask_shot, benchmark.shots):
                answers |= batch
                advance(len(batch))
    except PointwrightError as error:
        saved = f" The {len(answers):,} answers so far are in {save_to}." if answers else ""
        raise type(error)(f"{error}{saved}") from None
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        if answers:
            write_predictions(save_to, answers)
    return answers


class _Prediction(BaseModel, coerce_numbers_to_str=True, str_strip_whitespace=True):
    id: str
    point: tuple[_Coordinate, _Coordinate] | None
    status: Status | None = None
    confidence: FiniteFloat | None = None

    @model_validator(mode="after")
    def _status_fits_point(self) -> Self:
        if self.status and (self.status == "found") != (self.point is not None):
            raise ValueError(f"the status `{self.status}` contradicts the point. Give a point only with `found`")
        return self


def read_predictions(path: Path, benchmark: Benchmark) -> dict[str, Answer]:
    known = {item.id for item in benchmark.items}
    answers: dict[str, Answer] = {}
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if not line.strip():
            continue
        where = f"{path} line {number}"
        row = validate(_Prediction, parse_json(line, where), where)
        if row.id not in known:
            raise PointwrightError(
                f"{where}: {benchmark.name} has no item {row.id!r}. Its ids look like {benchmark.items[0].id!r}."
            )
        # A retry may follow a failed request, but two real answers leave the score open.
        if row.id in answers and answers[row.id].status != "error":
            raise PointwrightError(f"{where}: {row.id!r} is answered twice. Keep one answer.")
        status = row.status or ("found" if row.point else "unparsable")
        answers[row.id] = Answer(status, Point(*row.point) if row.point else None, row.confidence)
    return answers


def write_predictions(path: Path, answers: Answers) -> None:
    rows = ({"id": item_id, **asdict(answer)} for item_id, answer in answers.items())
    write_text(path, "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows))
