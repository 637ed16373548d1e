"""A folder of Parquet shards, each with a header. Both kinds of dataset are stored this way."""

import bisect
import hashlib
import itertools
import json
import re
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from pointwright.errors import PointwrightError, first_line
from pointwright.files import check_format_version, staged

_SHARD_NAME = re.compile(r"(?P<series>.+)-\d{5,}-of-(?P<count>\d{5,})\.parquet")
IMAGE = pa.struct([("bytes", pa.binary()), ("path", pa.string())])


@dataclass(frozen=True)
class Layout:
    kind: str
    format_version: int
    schema: Any
    hub_features: dict[str, Any]  # Makes the `datasets` library decode these columns as pictures.
    rows_per_group: int  # Shuffled reading fetches a whole group for one row.
    command: str  # One that makes such a dataset.

    def write(self, path: Path, rows: Sequence[dict[str, Any]], header: dict[str, Any]) -> None:
        header = {"kind": self.kind, "format_version": self.format_version} | header
        features = json.dumps({"info": {"features": self.hub_features}})
        schema = self.schema.with_metadata({"huggingface": features, "pointwright": json.dumps(header)})
        table = pa.Table.from_pylist(rows, schema)
        with staged(path) as draft:
            pq.write_table(table, draft, row_group_size=self.rows_per_group, write_statistics=False)

    def read_header(self, path: Path) -> dict[str, Any]:
        header = header_of(path)
        if header is None:
            raise PointwrightError(f"{path} is not a Pointwright dataset. Make one with `{self.command}`.")
        if header["kind"] != self.kind:
            raise PointwrightError(
                f"{path.parent} holds {header['kind']}, and {self.kind} are needed here. "
                f"Name a folder such as `{self.command}` makes."
            )
        check_format_version(header.get("format_version"), self.format_version, path)
        return header


def header_of(path: Path) -> dict[str, Any] | None:
    """None for another program's file."""
    with _reading(path):
        metadata = pq.read_metadata(path)
    stored = (metadata.metadata or {}).get(b"pointwright")
    # The first datasets were all of screens, and do not say so.
    return None if stored is None else {"kind": "screens"} | json.loads(stored) | {"rows": metadata.num_rows}


def shard_path(folder: Path, index: int, count: int, series: str = "screens") -> Path:
    """The name says how many shards there are, so an unfinished folder cannot pass for a whole one."""
    return folder / f"{series}-{index:05d}-of-{count:05d}.parquet"


def shards_in(folder: Path, series: str = "[!.]") -> list[Path]:
    return sorted(folder.glob(f"{series}*.parquet"))


def write_series[Item](
    folder: Path, series: str, items: Iterable[Item], per_shard: int, write: Callable[[Path, list[Item], bool], None]
) -> None:
    """For an unknown number of items. No shard shows until all are written. `write` is told which is the last."""
    folder.mkdir(parents=True, exist_ok=True)
    remaining = iter(items)
    drafts: list[Path] = []
    with tempfile.TemporaryDirectory(prefix=".", dir=folder) as hidden:
        batch = list(itertools.islice(remaining, per_shard))
        while batch or not drafts:
            following = list(itertools.islice(remaining, per_shard))
            drafts.append(Path(hidden) / str(len(drafts)))
            write(drafts[-1], batch, not following)
            batch = following
        for index, draft in enumerate(drafts):
            draft.replace(shard_path(folder, index, len(drafts), series))


class Shards[Item]:
    """Random access to the rows of a folder. Only the shards' headers stay in memory."""

    def __init__(
        self, folder: Path, layout: Layout, parse: Callable[[dict[str, Any]], Item], series: str = "[!.]"
    ) -> None:
        self.folder, self._layout, self._parse = folder, layout, parse
        self._shards = shards_in(folder, series)
        if not self._shards:
            raise PointwrightError(f"{folder} holds no dataset. Make one with `{layout.command}`.")
        self._check_finished()
        self._headers = headers = list(map(layout.read_header, self._shards))
        self._starts = [0, *itertools.accumulate(header["rows"] for header in headers)]
        self.sha256 = hashlib.sha256("".join(header["sha256"] for header in headers).encode()).hexdigest()
        self.private = any(header["origin"].get("private") for header in headers)

    def __len__(self) -> int:
        return int(self._starts[-1])

    def tables(self, columns: list[str]) -> Iterator[Any]:
        """Some columns of every shard that has rows, in order."""
        for shard in self._shards:
            with _reading(shard), pq.ParquetFile(shard) as file:
                if file.metadata.num_rows:
                    yield file.read(columns, use_threads=False)

    def labels(self) -> Iterator[Item]:
        """Every row in order, with its images left unread."""
        for table in self.tables([name for name in self._layout.schema.names if name not in self._layout.hub_features]):
            yield from map(self._parse, table.to_pylist())

    def __iter__(self) -> Iterator[Item]:
        return (self[index] for index in range(len(self)))

    def __getitem__(self, index: int) -> Item:
        index = range(len(self))[index]
        shard = bisect.bisect_right(self._starts, index) - 1
        group, place = divmod(index - self._starts[shard], self._layout.rows_per_group)
        with _reading(self._shards[shard]), pq.ParquetFile(self._shards[shard]) as file:
            row = file.read_row_group(group, use_threads=False).slice(place, 1).to_pylist()[0]
        return self._parse(row)

    def _check_finished(self) -> None:
        names = (_SHARD_NAME.fullmatch(shard.name) for shard in self._shards)
        for (_, count), present in Counter((name["series"], int(name["count"])) for name in names if name).items():
            if present < count:
                raise PointwrightError(
                    f"The dataset {self.folder} is unfinished: it has {present} of {count} shards. "
                    "Run the command that made it again."
                )


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError) as error:
        raise PointwrightError(
            f"{path} is damaged ({first_line(error)}). Delete it and make the dataset again."
        ) from None
