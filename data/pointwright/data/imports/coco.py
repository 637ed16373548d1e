"""COCO detection files: x, y, width and height in pixels. The category's name is the instruction."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from pointwright.data.imports.labels import Entry, Label, Numbers, Record, Units
from pointwright.data.imports.records import check_record
from pointwright.dataset import Tally
from pointwright.errors import PointwrightError
from pointwright.files import read_json
from pointwright.geometry import Box, Size


class _Listed(Record):
    id: str


class _Image(_Listed):
    file_name: str
    width: int | None = None
    height: int | None = None


class _Category(_Listed):
    name: str


class _Annotation(Record):
    id: str | None = None
    image_id: str
    category_id: str
    bbox: Numbers
    iscrowd: bool | None = None


class _File(Record):
    images: list[_Image]
    categories: list[_Category]
    annotations: list[_Annotation]


def image_folders(file: Path) -> list[Path]:
    """COCO's own layout puts the images of annotations/instances_val2017.json in val2017/."""
    split, root = file.stem.rpartition("_")[2], file.resolve().parent.parent
    return [root / split, root / "images" / split]


def read(file: Path, tally: Tally) -> Iterator[Entry]:
    content = check_record(_File, read_json(file), file.name)
    images, categories = _by_id(content.images, "images", file), _by_id(content.categories, "categories", file)
    for index, annotation in enumerate(content.annotations):
        where = f"{file.name}, annotation {index}" + (f" (id {annotation.id})" if annotation.id else "")
        image = _look_up(images, annotation.image_id, "images", where)
        label = Label(
            where,
            _look_up(categories, annotation.category_id, "categories", where).name,
            Box.from_xywh(*annotation.bbox),
            Units.PIXELS,
            drawn_on=Size(image.width, image.height) if image.width and image.height else None,
            names_several=bool(annotation.iscrowd),
        )
        yield Entry(image.file_name, file.stem, label)
    annotated = {annotation.image_id for annotation in content.annotations}
    tally.skipped_pages.update("no boxes" for _ in images.keys() - annotated)


def _by_id[Item: _Listed](items: Sequence[Item], section: str, file: Path) -> dict[str, Item]:
    found: dict[str, Item] = {}
    for item in items:
        if found.setdefault(item.id, item) != item:
            raise PointwrightError(f"{file.name}: two `{section}` have the id {item.id}. Give each its own.")
    return found


def _look_up[Item: _Listed](items: Mapping[str, Item], key: str, section: str, where: str) -> Item:
    if key not in items:
        raise PointwrightError(f"{where}: `{section}` has no id {key}. Add it, or remove the annotation.")
    return items[key]
