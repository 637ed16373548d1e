"""A benchmark's answers as a JSON Lines file, and the record beside it of where they came from."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Literal, NamedTuple, Self

from pydantic import BaseModel, FiniteFloat, PositiveInt, Strict, model_validator

from pointwright.config import validate
from pointwright.data.benchmarks import Benchmark
from pointwright.errors import PointwrightError
from pointwright.examples import Answer, Status, Zoom
from pointwright.files import parse_json, read_json, read_text, write_json, write_text
from pointwright.geometry import Point
from pointwright.models import Identity

ZoomSetting = Literal["default", "on", "off"]
_ZOOM_SETTINGS: dict[bool | None, ZoomSetting] = {None: "default", True: "on", False: "off"}
_Coordinate = Annotated[FiniteFloat, Strict()]  # Or `true` would be pixel 1.


class Source(BaseModel, frozen=True):
    """What was asked, of which weights, and how. A field is None where answers came from elsewhere."""

    benchmark: str
    data: Path
    data_sha256: str
    questions_sha256: str
    images_sha256: str | None
    model: Identity | None
    zoom: ZoomSetting | None

    @classmethod
    def of(cls, benchmark: Benchmark, model: Identity | None, zoom: bool | None) -> Self:
        return cls(
            benchmark=benchmark.name,
            data=benchmark.folder.resolve(),
            data_sha256=benchmark.sha256,
            questions_sha256=benchmark.questions_sha256,
            images_sha256=benchmark.images_sha256,
            model=model,
            zoom=_ZOOM_SETTINGS[zoom],
        )

    @classmethod
    def of_copy(cls, benchmark: Benchmark, original: "Source | None") -> Self:
        """For answers that were only scored. Without the images' hash, no run goes on from them."""
        source = cls.of(benchmark, original.model if original else None, None)
        return source.model_copy(update={"images_sha256": None, "zoom": original.zoom if original else None})

    @classmethod
    def beside(cls, predictions: Path) -> Self | None:
        path = source_path(predictions)
        return validate(cls, read_json(path), str(path)) if path.is_file() else None

    def differences(self, other: "Source") -> list[str]:
        """What keeps the answers of the two from being mixed. Folders may move, and names change."""
        ours, theirs = self._decisive(), other._decisive()
        return [name for name in ours if ours[name] != theirs.get(name)]

    def _decisive(self) -> dict[str, object]:
        asked = {"items": (self.benchmark, self.data_sha256), "images": self.images_sha256, "zoom setting": self.zoom}
        model = self.model
        return asked | {
            "weights": model and (model.weights_sha256 or model.name),
            "dialect": model and model.dialect,
            "pixel budget": model and model.max_pixels,
            "calibration": model and model.calibration,
        }


class Timing(NamedTuple):
    seconds: float  # Of the request, which holds all of a screenshot's instructions.
    concurrency: int


class Predictions(dict[str, Answer]):
    """Answers by their item's id."""

    def __init__(self, answers: Mapping[str, Answer] | None = None, source: Source | None = None) -> None:
        super().__init__(answers or {})
        self.source = source
        self.timings: dict[str, Timing] = {}

    def answered(self, item_id: str) -> bool:
        return item_id in self and self[item_id].status != "error"

    def lines(self, ids: Iterable[str]) -> str:
        """They are ASCII, so that a kill cannot cut a character in two."""
        rows = (
            {"id": each, **asdict(self[each]), **(self.timings[each]._asdict() if each in self.timings else {})}
            for each in ids
        )
        return "".join(json.dumps(row) + "\n" for row in rows)


class _Row(BaseModel, coerce_numbers_to_str=True, str_strip_whitespace=True):
    id: str
    point: tuple[_Coordinate, _Coordinate] | None
    status: Status | None = None
    confidence: FiniteFloat | None = None

    @model_validator(mode="after")
    def _status_fits_point(self) -> Self:
        if self.status and (self.status == "found") != (self.point is not None):
            raise ValueError(f"the status `{self.status}` contradicts the point. Give a point only with `found`")
        return self


class _Details(BaseModel):
    zoom: Zoom | None
    seconds: FiniteFloat | None = None
    concurrency: PositiveInt | None = None


def source_path(predictions: Path) -> Path:
    return predictions.with_suffix(".source.json")


def read_predictions(path: Path, benchmark: Benchmark) -> Predictions:
    known = {item.id for item in benchmark.items}
    *lines, last = read_text(path).split("\n")
    answers = Predictions(source=Source.beside(path))
    if answers.source and answers.source.questions_sha256 != benchmark.questions_sha256:
        raise PointwrightError(
            f"{path} answers {answers.source.benchmark} as it is in {answers.source.data}, and {benchmark.folder} "
            "asks other questions. Name that benchmark, and its folder with --data."
        )
    if not (answers.source and _is_torn(last)):
        lines.append(last)
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        where = f"{path} line {number}"
        stored = parse_json(line, where)
        row = validate(_Row, stored, where)
        if row.id not in known:
            raise PointwrightError(
                f"{where}: {benchmark.name} has no item {row.id!r}. Its ids look like {benchmark.items[0].id!r}."
            )
        # A retry may follow a failed request, but two real answers leave the score open.
        if answers.answered(row.id):
            raise PointwrightError(f"{where}: {row.id!r} is answered twice. Keep one answer.")
        details = _details(stored)
        status = row.status or ("found" if row.point else "unparsable")
        answers[row.id] = Answer(status, Point(*row.point) if row.point else None, row.confidence, details.zoom)
        if details.seconds is not None and details.concurrency:
            answers.timings[row.id] = Timing(details.seconds, details.concurrency)
    return answers


def write_predictions(path: Path, answers: Predictions, benchmark: Benchmark) -> None:
    """The source goes first, so that no kill leaves answers of unknown origin."""
    if answers.source:
        write_json(source_path(path), answers.source.model_dump(mode="json"))
    write_text(path, answers.lines(item.id for item in benchmark.items if item.id in answers))


def _details(stored: object) -> _Details:
    """Another tool may mean something else by these keys. No score rests on them."""
    try:
        return _Details.model_validate(stored)
    except ValueError:
        return _Details(zoom=None)


def _is_torn(line: str) -> bool:
    try:
        json.loads(line)
    except ValueError:
        return True
    return False
