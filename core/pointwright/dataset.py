"""The stored dataset: a folder of Parquet shards with one row a screen."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pyarrow as pa

from pointwright.errors import PointwrightError
from pointwright.examples import Screen, Target
from pointwright.files import is_vacant
from pointwright.geometry import Box, Size
from pointwright.shards import IMAGE, Layout, Shards, shards_in, write_series
from pointwright.shards import shard_path as shard_path

FORMAT_VERSION = 1
SCREENS_PER_SHARD = 64
_TARGET = pa.struct([("instruction", pa.string()), ("box", pa.list_(pa.float64())), ("kind", pa.string())])
_DETAILS = pa.struct([("element", pa.string()), ("name", pa.string()), ("seen", pa.bool_())])
_SCHEMA = pa.schema(
    [
        ("id", pa.string()),
        ("image", IMAGE),
        ("width", pa.int32()),
        ("height", pa.int32()),
        ("source", pa.string()),
        ("group", pa.string()),
        ("targets", pa.list_(_TARGET)),
        ("target_details", pa.list_(_DETAILS)),
        ("fingerprint", pa.string()),
        ("language", pa.string()),
    ]
)
_PLAIN_COLUMNS = ("id", "source", "group", "fingerprint", "language")
_LAYOUT = Layout("screens", FORMAT_VERSION, _SCHEMA, {"image": {"_type": "Image"}}, 8, "pointwright synth")


@dataclass
class Tally:
    """What making the screens left out, by reason."""

    dropped_targets: Counter[str] = field(default_factory=Counter)
    skipped_pages: Counter[str] = field(default_factory=Counter)

    def add(self, other: Mapping[str, Mapping[str, int]]) -> None:
        for name, counts in other.items():
            getattr(self, name).update(counts)


def write_dataset(
    folder: Path, screens: Iterable[Screen], origin: dict[str, Any], tally: Tally | None = None, series: str = "screens"
) -> "Dataset":
    """For screens whose number is not known beforehand. No shard shows until all are written."""

    def write(path: Path, batch: list[Screen], is_last: bool) -> None:
        write_shard(path, batch, origin, tally if is_last else None)  # Only then is the tally whole.

    write_series(folder, series, screens, SCREENS_PER_SHARD, write)
    return Dataset(folder, series)


def write_shard(path: Path, screens: Sequence[Screen], origin: dict[str, Any], tally: Tally | None = None) -> None:
    """`origin` records how the screens were made. With `"private": True` they show a user's own application."""
    rows, digest = [_to_row(screen) for screen in screens], hashlib.sha256()
    for row in rows:
        digest.update(row["image"]["bytes"])
        digest.update(json.dumps(row["targets"]).encode())
    _LAYOUT.write(path, rows, {"sha256": digest.hexdigest(), "origin": origin, "tally": vars(tally or Tally())})


def read_header(path: Path) -> dict[str, Any]:
    return _LAYOUT.read_header(path)


def check_same_origin(folder: Path, origin: dict[str, Any], layout: Layout = _LAYOUT) -> None:
    """Refuses a folder that holds anything but shards made with these settings."""
    if is_vacant(folder):
        return
    shards = shards_in(folder)
    if not shards or any(layout.read_header(shard)["origin"] != origin for shard in shards):
        raise PointwrightError(
            f"{folder} already holds something else, which is never overwritten. Choose another --out."
        )


class Dataset(Shards[Screen]):
    def __init__(self, folder: Path, series: str = "[!.]") -> None:
        """`series` picks one job's shards, while other jobs may still be writing theirs."""
        super().__init__(folder, _LAYOUT, _from_row, series)
        self.tally = Tally()
        for header in self._headers:
            self.tally.add(header["tally"])


def _to_row(screen: Screen) -> dict[str, Any]:
    def pick(struct: Any) -> list[dict[str, Any]]:
        return [{name: getattr(target, name) for name in struct.names} for target in screen.targets]

    return {name: getattr(screen, name) for name in _PLAIN_COLUMNS} | {
        "image": {"bytes": screen.image, "path": None},
        "width": screen.size.width,
        "height": screen.size.height,
        "targets": pick(_TARGET),
        "target_details": pick(_DETAILS),
    }


def _from_row(row: dict[str, Any]) -> Screen:
    return Screen(
        image=row["image"]["bytes"] if "image" in row else b"",
        size=Size(row["width"], row["height"]),
        targets=tuple(
            Target(**target | details | {"box": target["box"] and Box(*target["box"])})
            for target, details in zip(row["targets"], row["target_details"], strict=True)
        ),
        **{name: row[name] for name in _PLAIN_COLUMNS},
    )
