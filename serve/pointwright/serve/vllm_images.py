"""Hands images to our own vLLM: uncompressed, through memory, once, and by name after that."""

import hashlib
import io
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from PIL.Image import Image

from pointwright.images import to_data_url

_SHARED_MEMORY = Path("/dev/shm")


@dataclass(frozen=True)
class Parcel:
    # Of the size and every pixel. vLLM's caches trust it, so two images must never have the same.
    sha256: str
    url: str

    def part(self, *, with_pixels: bool) -> dict[str, Any]:
        """Without pixels, vLLM refuses the request unless its processor cache holds them."""
        return {"type": "image_url", "image_url": {"url": self.url} if with_pixels else None, "uuid": self.sha256}


@contextmanager
def memory_folder() -> Iterator[Path | None]:
    """A private folder that is not on a disk, if the system has a place for one."""
    with ExitStack() as stack:
        folder = None
        with suppress(OSError):
            if f" {_SHARED_MEMORY.resolve()} tmpfs " in Path("/proc/mounts").read_text():
                made = stack.enter_context(tempfile.TemporaryDirectory(prefix="pointwright-", dir=_SHARED_MEMORY))
                folder = Path(made).resolve()
        yield folder


@contextmanager
def parcel(image: Image, folder: Path | None) -> Iterator[Parcel]:
    """Without the folder, or room in it, the pixels travel inside the request."""
    buffer = io.BytesIO()
    image.save(buffer, "PPM")
    with ExitStack() as stack:
        url = None
        if folder:
            with suppress(OSError):
                file = stack.enter_context(tempfile.NamedTemporaryFile(dir=folder, buffering=0))
                if file.write(buffer.getbuffer()) == buffer.tell():
                    url = Path(file.name).as_uri()
        digest = hashlib.sha256(buffer.getbuffer()).hexdigest()
        yield Parcel(digest, url or to_data_url(buffer.getvalue(), "image/x-portable-pixmap"))
