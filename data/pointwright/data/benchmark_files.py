"""Screenshots in Parquet files and archives, reached one at a time so that memory does not grow with them."""

import hashlib
import os
import tempfile
import threading
import weakref
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Annotated, Any

import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import BaseModel, Field, StringConstraints

from pointwright.data.benchmarks import Item, Shot
from pointwright.errors import PointwrightError, first_line

Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


class EmbeddedImage(BaseModel):
    encoded: bytes = Field(alias="bytes")


def image_path(folder: Path, name: str) -> Path:
    return folder / name.replace("\\", "/")


def parquet_rows(file: Path) -> Iterator[dict[str, Any]]:
    try:
        with pq.ParquetFile(file, pre_buffer=False, buffer_size=2**20) as parquet:
            for group in range(parquet.num_row_groups):
                for batch in parquet.iter_batches(8, [group], use_threads=False):
                    yield from batch.to_pylist()
    except (pa.ArrowException, OSError) as error:
        raise _damaged(file, error) from None


def embedded_shots(rows: Iterable[tuple[str, bytes, Item]]) -> list[Shot]:
    """The hub repeats a screenshot for each of its items."""
    shots: dict[str, Shot] = {}
    shelf = _Shelf()
    for _, image, item in rows:
        digest = hashlib.sha256(image).hexdigest()
        if digest not in shots:
            shots[digest] = Shot(shelf.put(image), [])
        shots[digest].items.append(item)
    return list(shots.values())


def zipped_image(archive: Path, name: str) -> bytes:
    try:
        with zipfile.ZipFile(archive) as opened:
            for member in opened.namelist():
                if PurePosixPath(member).name == name:
                    return opened.read(member)
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise _damaged(archive, error) from None
    raise PointwrightError(f"{archive} has no image {name}. Download it again.")


class _Shelf:
    """A nameless temporary file. Parquet would decode a whole row group to give one image back."""

    def __init__(self) -> None:
        self._file, self._lock = tempfile.TemporaryFile(), threading.Lock()  # noqa: SIM115  It lives with its shots.
        weakref.finalize(self, self._file.close)

    def put(self, image: bytes) -> Callable[[], bytes]:
        with self._lock:
            return partial(self._get, self._file.seek(0, os.SEEK_END), self._file.write(image))

    def _get(self, start: int, length: int) -> bytes:
        with self._lock:
            self._file.seek(start)
            return self._file.read(length)


def _damaged(file: Path, error: Exception) -> PointwrightError:
    return PointwrightError(f"{file} is damaged ({first_line(error)}). Download it again.")
