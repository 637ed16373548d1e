"""The reader for OSWorld-G, whose targets are boxes, polygons or not on the screen."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, FiniteFloat, model_validator

from pointwright.config import validate
from pointwright.data.benchmark_files import EmbeddedImage, Name, embedded_shots, image_path, parquet_rows
from pointwright.data.benchmarks import Benchmark, Item, Shot
from pointwright.data.imports.records import find_files, read_records
from pointwright.files import read_json
from pointwright.geometry import Box, Point, Polygon, Size

_FILE_PATTERNS = ("OSWorld-G.json", "benchmark/OSWorld-G.json", "*.parquet", "data/*.parquet", "OSWorld-G*.json")
_CAPABILITIES = "classification_result.json"
_Capabilities = Mapping[str, Sequence[str]]  # By item.


class _Record(BaseModel, coerce_numbers_to_str=True):
    id: Name
    instruction: Name
    box_type: Literal["bbox", "polygon", "refusal"]
    box_coordinates: list[FiniteFloat] | None = None
    GUI_types: list[Name] | None = None

    @model_validator(mode="after")
    def _numbers_fit_the_type(self) -> Self:
        numbers = self.box_coordinates or []
        if self.box_type == "bbox" and (len(numbers) != 4 or min(numbers[2:]) < 0):
            raise ValueError(f"the box {numbers} is not x, y, width and height. Mend the record")
        if self.box_type == "polygon" and (len(numbers) < 4 or len(numbers) % 2):
            raise ValueError("a polygon needs an x and a y for each corner. Mend the record")
        return self

    def item(self, capabilities: _Capabilities) -> Item:
        numbers, box, polygon = self.box_coordinates or [], None, None
        if self.box_type == "bbox":
            box = Box.from_xywh(*numbers)
        elif self.box_type == "polygon":
            outline = Polygon(tuple(map(Point, numbers[::2], numbers[1::2])))
            # Two corners enclose nothing. The hub's copy gives a polygon's bounds that way.
            box, polygon = outline.bounds, outline if len(outline.corners) > 2 else None
        kinds = capabilities.get(self.id, ()) if capabilities else [f"type: {each}" for each in self.GUI_types or ()]
        shape = "refusal" if box is None else f"shape: {self.box_type}"
        return Item(self.id, self.instruction, box, tuple(dict.fromkeys([*kinds, shape])), polygon=polygon)


class _FileRecord(_Record):
    image_path: Name
    image_size: Size


class _HubRecord(_Record):
    image: EmbeddedImage


class _Member(BaseModel, coerce_numbers_to_str=True):
    id: Name


class _Classification(BaseModel):
    classified: dict[str, list[_Member]]


def read_osworld_g(path: Path) -> Benchmark:
    """`path` is the authors' repository, its `benchmark` folder, one file of it, or the hub's Parquet files."""
    files = find_files(path, *_FILE_PATTERNS)
    capabilities = _read_capabilities(files[0].with_name(_CAPABILITIES))
    notes = [] if capabilities else [f"The leaderboard's groups need the authors' {_CAPABILITIES} beside the items."]
    if "refined" in files[0].stem:
        notes.append("These are the refined instructions, which are ranked apart from the original ones.")
    if files[0].suffix == ".parquet":
        shots = embedded_shots(row for file in files for row in _hub_items(file, capabilities))
    else:
        shots = _file_shots(files[0], capabilities)
    if all(item.box for shot in shots for item in shot.items):
        notes.append("No item here calls for a refusal. The authors' own files have such items, and the hub's do not.")
    return Benchmark("osworld-g", path, shots, notes=tuple(notes))


def _read_capabilities(file: Path) -> _Capabilities:
    capabilities: dict[str, list[str]] = {}
    if file.is_file():
        for name, members in validate(_Classification, read_json(file), str(file)).classified.items():
            for member in members:
                capabilities.setdefault(member.id, []).append(name.replace("_", " "))
    return capabilities


def _file_shots(file: Path, capabilities: _Capabilities) -> list[Shot]:
    shots: dict[Path, Shot] = {}
    for _, record in read_records(file, _FileRecord):
        image = image_path(file.parent / "images", record.image_path)
        shots.setdefault(image, Shot(image, [], record.image_size)).items.append(record.item(capabilities))
    return list(shots.values())


def _hub_items(file: Path, capabilities: _Capabilities) -> Iterator[tuple[str, bytes, Item]]:
    for index, row in enumerate(parquet_rows(file)):
        where = f"{file.name}:{index}"
        record = validate(_HubRecord, row, where)
        yield where, record.image.encoded, record.item(capabilities)
