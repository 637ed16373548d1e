"""Lessons kept on disk after a frozen tower has run, so that a later epoch decodes and encodes nothing."""

import pickle
from contextlib import suppress
from pathlib import Path

import torch

from pointwright.files import staged
from pointwright.geometry import Box, Size
from pointwright.train.lessons import Lesson
from pointwright.train.plan import Visit
from pointwright.vlm.rows import Prefix


class FeatureCache:
    """The first screens to come fill it. With shuffled epochs, replacing them later would gain nothing."""

    def __init__(self, folder: Path, cap_bytes: float, processes: int = 1) -> None:
        self._folder, self._cap_bytes, self._processes = folder, cap_bytes, processes
        self._room = self._room_beside("*.pt")

    def read(self, visit: Visit) -> Lesson | None:
        try:
            prefix, branches, replies, boxes, size = torch.load(self._path(visit), weights_only=True)
        except (OSError, RuntimeError, EOFError, pickle.UnpicklingError):  # Absent, or cut short by a power failure.
            return None
        return Lesson(Prefix(*prefix), branches, replies, [box and Box(*box) for box in boxes], Size(*size))

    def claim(self, prefix: Prefix) -> bool:
        """Takes room for a lesson, if there is any."""
        needed = sum(tensor.nbytes for tensor in vars(prefix).values() if torch.is_tensor(tensor)) + 2**16
        fits = needed <= self._room
        self._room -= needed * fits
        return fits

    def write(self, visit: Visit, lesson: Lesson) -> None:
        boxes = [box and tuple(box) for box in lesson.boxes]
        stored = (list(vars(lesson.prefix).values()), lesson.branches, lesson.replies, boxes, tuple(lesson.size))
        # A full disk costs only speed here.
        with suppress(OSError, RuntimeError), staged(self._path(visit)) as draft:
            torch.save(stored, draft)

    def keep_only_exams(self) -> None:
        for path in self._folder.glob("*[0-9].pt"):
            path.unlink(missing_ok=True)
        self._room = self._room_beside("*-exam.pt")

    def _room_beside(self, files: str) -> float:
        return (self._cap_bytes - sum(path.stat().st_size for path in self._folder.glob(files))) / self._processes

    def _path(self, visit: Visit) -> Path:
        return self._folder / f"{visit.dataset.sha256[:16]}-{visit.screen}{'-exam' * visit.is_exam}.pt"
