"""The stored dataset: a folder of Parquet shards with one row a screen."""

import bisect
import hashlib
import itertools
import json
import re
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from pointwright.errors import PointwrightError, first_line
from pointwright.examples import Screen, Target
from pointwright.files import check_format_version, is_vacant, staged
from pointwright.geometry import Box, Size

FORMAT_VERSION = 1
SCREENS_PER_SHARD = 64
_SCREENS_PER_ROW_GROUP = 8  # Shuffled reading fetches a whole group for one screen.
_SHARD_NAME = re.compile(r"(?P<series>.+)-\d{5,}-of-(?P<count>\d{5,})\.parquet")
_TARGET = pa.struct([("instruction", pa.string()), ("box", pa.list_(pa.float64())), ("kind", pa.string())])
_DETAILS = pa.struct([("element", pa.string()), ("name", pa.string()), ("seen", pa.bool_())])
_SCHEMA = pa.schema(
    [
        ("id", pa.string()),
        ("image", pa.struct([("bytes", pa.binary()), ("path", pa.string())])),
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
# Makes the `datasets` library decode the column as pictures.
_HUB_FEATURES = json.dumps({"info": {"features": {"image": {"_type": "Image"}}}})


def shard_path(folder: Path, index: int, count: int, series: str = "screens") -> Path:
    """The name says how many shards there are, so an unfinished folder cannot pass for a whole one."""
    return folder / f"{series}-{index:05d}-of-{count:05d}.parquet"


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
    folder.mkdir(parents=True, exist_ok=True)
    remaining = iter(screens)
    drafts: list[Path] = []
    with tempfile.TemporaryDirectory(prefix=".", dir=folder) as hidden:
        batch = list(itertools.islice(remaining, SCREENS_PER_SHARD))
        while batch or not drafts:
            following = list(itertools.islice(remaining, SCREENS_PER_SHARD))
            drafts.append(Path(hidden) / str(len(drafts)))
            write_shard(drafts[-1], batch, origin, None if following else tally)  # Only now is the tally whole.
            batch = following
        for index, draft in enumerate(drafts):
            draft.replace(shard_path(folder, index, len(drafts), series))
    return Dataset(folder, series)


def write_shard(path: Path, screens: Sequence[Screen], origin: dict[str, Any], tally: Tally | None = None) -> None:
    """`origin` records how the screens were made. With `"private": True` they show a user's own application."""
    rows, digest = [_to_row(screen) for screen in screens], hashlib.sha256()
    for row in rows:
        digest.update(row["image"]["bytes"])
        digest.update(json.dumps(row["targets"]).encode())
    header = {"format_version": FORMAT_VERSION, "sha256": digest.hexdigest(), "origin": origin}
    header["tally"] = vars(tally or Tally())
    schema = _SCHEMA.with_metadata({"huggingface": _HUB_FEATURES, "pointwright": json.dumps(header)})
    table = pa.Table.from_pylist(rows, schema)
    with staged(path) as draft:
        pq.write_table(table, draft, row_group_size=_SCREENS_PER_ROW_GROUP, write_statistics=False)


def read_header(path: Path) -> dict[str, Any]:
    try:
        metadata = pq.read_metadata(path)
    except (pa.ArrowException, OSError) as error:
        raise _damaged(path, error) from None
    stored = (metadata.metadata or {}).get(b"pointwright")
    if stored is None:
        raise PointwrightError(f"{path} is not a Pointwright dataset. Make one with `pointwright synth`.")
    header: dict[str, Any] = json.loads(stored)
    check_format_version(header.get("format_version"), FORMAT_VERSION, path)
    return header | {"screens": metadata.num_rows}


def check_same_origin(folder: Path, origin: dict[str, Any]) -> None:
    """Refuses a folder that holds anything but shards made with these settings."""
    if is_vacant(folder):
        return
    shards = list(folder.glob("[!.]*.parquet"))
    if not shards or any(read_header(shard)["origin"] != origin for shard in shards):
        raise PointwrightError(
            f"{folder} already holds something else, which is never overwritten. Choose another --out."
        )


class Dataset:
    """Random access to the screens of a folder. Only the shards' headers stay in memory."""

    def __init__(self, folder: Path, series: str = "[!.]") -> None:
        """`series` picks one job's shards, while other jobs may still be writing theirs."""
        self.folder = folder
        self._shards = sorted(folder.glob(f"{series}*.parquet"))
        if not self._shards:
            raise PointwrightError(f"{folder} holds no dataset. Make one with `pointwright synth`.")
        self._check_finished()
        headers = [read_header(shard) for shard in self._shards]
        self._starts = [0, *itertools.accumulate(header["screens"] for header in headers)]
        self.sha256 = hashlib.sha256("".join(header["sha256"] for header in headers).encode()).hexdigest()
        self.private = any(header["origin"].get("private") for header in headers)
        self.tally = Tally()
        for header in headers:
            self.tally.add(header["tally"])

    def __len__(self) -> int:
        return int(self._starts[-1])

    def __getitem__(self, index: int) -> Screen:
        index = range(len(self))[index]
        shard = bisect.bisect_right(self._starts, index) - 1
        group, row = divmod(index - self._starts[shard], _SCREENS_PER_ROW_GROUP)
        try:
            with pq.ParquetFile(self._shards[shard]) as file:
                return _from_row(file.read_row_group(group, use_threads=False).slice(row, 1).to_pylist()[0])
        except (pa.ArrowException, OSError) as error:
            raise _damaged(self._shards[shard], error) from None

    def __iter__(self) -> Iterator[Screen]:
        return (self[index] for index in range(len(self)))

    def labels(self) -> Iterator[Screen]:
        """Every screen in order, with its image left unread and empty."""
        for table in self.tables([name for name in _SCHEMA.names if name != "image"]):
            yield from map(_from_row, table.to_pylist())

    def tables(self, columns: list[str]) -> Iterator[Any]:
        """Some columns of every shard that has screens, in order."""
        for shard in self._shards:
            try:
                with pq.ParquetFile(shard) as file:
                    if file.metadata.num_rows:
                        yield file.read(columns, use_threads=False)
            except (pa.ArrowException, OSError) as error:
                raise _damaged(shard, error) from None

    def _check_finished(self) -> None:
        names = (_SHARD_NAME.fullmatch(shard.name) for shard in self._shards)
        for (_, count), present in Counter((name["series"], int(name["count"])) for name in names if name).items():
            if present < count:
                raise PointwrightError(
                    f"The dataset {self.folder} is unfinished: it has {present} of {count} shards. "
                    "Run the command that made it again."
                )


def _damaged(path: Path, error: Exception) -> PointwrightError:
    return PointwrightError(f"{path} is damaged ({first_line(error)}). Delete it and make the dataset again.")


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
