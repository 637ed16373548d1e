"""Readers for ScreenSpot, its v2 and ScreenSpot-Pro. The file format decides a box's units, never its numbers."""

import unicodedata
from collections import Counter
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from pydantic import BaseModel, FiniteFloat

from pointwright.config import validate
from pointwright.data.benchmark_files import EmbeddedImage, Name, embedded_shots, image_path, parquet_rows, zipped_image
from pointwright.data.benchmarks import Benchmark, Item, Shot
from pointwright.data.imports.records import find_files, read_records
from pointwright.errors import PointwrightError
from pointwright.geometry import Box, Frame, Size
from pointwright.images import image_size

FILE_PATTERNS = ("screenspot_*.json", "*.parquet", "data/test-*.parquet")
_IMAGE_FOLDERS = ("screenspot_imgs", "screenspotv2_image", "images")
_PLATFORM_OF_SOURCE = {"ios": "mobile", "android": "mobile", "windows": "desktop", "macos": "desktop"}
# Items on mobile, desktop and web, which alone tell the whole editions apart in Parquet.
_EDITION_OF_COUNTS = {(502, 334, 436): "screenspot", (501, 334, 437): "screenspot-v2"}


class _Record(BaseModel, coerce_numbers_to_str=True):
    id: Name | None = None
    instruction: Name
    bbox: tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat]

    def item(self, fallback_id: str, box: Box, section: str, kind: str, *, averaged: bool) -> Item:
        if box.width < 0 or box.height < 0:
            raise PointwrightError(f"{fallback_id}: the box {list(self.bbox)} is reversed. Mend the record.")
        kind = unicodedata.normalize("NFKC", kind).casefold()
        cell = f"{section}/{kind}"
        return Item(self.id or fallback_id, self.instruction, box, (kind, section, cell), cell if averaged else None)


class _OriginalRecord(_Record):  # x, y, width, height in pixels.
    img_filename: Name
    data_type: Name


class _HubRecord(_Record):  # Corners, from 0 to 1.
    image: EmbeddedImage
    data_type: Name
    data_source: Name


class _ProRecord(_Record):  # Corners in pixels.
    img_filename: Name
    img_size: Size
    ui_type: Name
    group: Name


def read_screenspot(path: Path, name: str = "screenspot") -> Benchmark:
    """`path` is a folder, or one file, in the original JSON format or the hub's Parquet format.

    The benchmark is named after the edition that the files hold. `name` decides only where they hold both, or
    do not say.
    """
    files = find_files(path, *FILE_PATTERNS)
    if files[0].suffix == ".parquet":
        shots, edition = embedded_shots(row for file in files for row in hub_items(file)), None
    else:
        files = [file for file in files if _edition(file) == name] or files
        shots, edition = _original_shots(files), _edition(files[0])
    platforms = Counter(item.groups[1] for shot in shots for item in shot.items)
    counted = _EDITION_OF_COUNTS.get((platforms["mobile"], platforms["desktop"], platforms["web"]))
    if edition != "screenspot-v2":  # Only v2's file names say what they are.
        edition = counted or edition
    notes = () if edition else (f"These files do not say which edition of ScreenSpot they hold. {name} is assumed.",)
    return Benchmark(edition or name, path, shots, notes=notes)


def read_screenspot_pro(path: Path) -> Benchmark:
    shots: dict[Path, Shot] = {}
    for file in find_files(path, "annotations/*.json", "*.json"):
        for where, record in read_records(file, _ProRecord):
            image = image_path(file.resolve().parent.parent / "images", record.img_filename)
            item = record.item(where, Box(*record.bbox), record.group, record.ui_type, averaged=False)
            shots.setdefault(image, Shot(image, [], record.img_size)).items.append(item)
    return Benchmark("screenspot-pro", path, list(shots.values()))


def original_items(file: Path) -> Iterator[tuple[str, str, Item]]:
    """Each record's place in the file, its image's name and its item."""
    platform = file.stem.removeprefix("screenspot_").removesuffix("_v2")
    for where, record in read_records(file, _OriginalRecord):
        item = record.item(where, Box.from_xywh(*record.bbox), platform, record.data_type, averaged=True)
        yield where, record.img_filename, item


def hub_items(file: Path) -> Iterator[tuple[str, bytes, Item]]:
    """Each record's place in the file, its embedded image and its item."""
    for index, row in enumerate(parquet_rows(file)):
        where = f"{file.name}:{index}"
        record = validate(_HubRecord, row, where)
        try:
            size = image_size(record.image.encoded)
        except PointwrightError as error:
            raise PointwrightError(f"{where}: {error}") from None
        box = Frame.whole(size, Size(1, 1)).box_to_screen(Box(*record.bbox))
        platform = _PLATFORM_OF_SOURCE.get(record.data_source.lower(), "web")
        yield where, record.image.encoded, record.item(where, box, platform, record.data_type, averaged=True)


def image_folder(file: Path) -> Path:
    names = _image_folder_names(file)
    return next((file.parent / name for name in names if (file.parent / name).is_dir()), file.parent / names[0])


def _image_folder_names(file: Path) -> tuple[str, ...]:
    return _IMAGE_FOLDERS[1:] + _IMAGE_FOLDERS[:1] if _edition(file) == "screenspot-v2" else _IMAGE_FOLDERS


def _edition(file: Path) -> str:
    return "screenspot-v2" if file.stem.endswith("_v2") else "screenspot"


def _original_shots(files: list[Path]) -> list[Shot]:
    shots: dict[Path, Shot] = {}
    for file in files:
        images = image_folder(file)
        archive = file.parent / f"{_image_folder_names(file)[0]}.zip"
        zipped = archive.is_file() and not archive.with_suffix("").is_dir()
        for _, name, item in original_items(file):
            image = image_path(images, name)
            source = partial(zipped_image, archive, image.name) if zipped else image
            shots.setdefault(image, Shot(source, [])).items.append(item)
    return list(shots.values())
