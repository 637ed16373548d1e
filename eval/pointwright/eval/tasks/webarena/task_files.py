"""Reads the benchmarks' task files, and finds the files that a task names."""

from pathlib import Path
from typing import Any, Self

from PIL.Image import Image
from pydantic import BaseModel, Field

from pointwright.config import validate
from pointwright.data.trials import Unjudgeable
from pointwright.errors import PointwrightError
from pointwright.eval.tasks.webarena.sites import Sites
from pointwright.files import read_json
from pointwright.images import load_image

_LARGEST_FILE = 100_000_000
_FOLDERS_UP = 4  # From config_files/vwa/test_reddit/0.json to the benchmark's checkout.


class Task(BaseModel):
    task_id: int | str
    intent: str = Field(pattern=r"\S")
    start_url: str
    eval: dict[str, Any]
    sites: list[str] = []
    storage_state: str | None = None
    viewport_size: dict[str, int] | None = None
    image: str | list[str] | None = None
    geolocation: Any = None
    # These two are not the file's to say.
    file: Path
    visual: bool

    @property
    def start_urls(self) -> list[str]:
        return [url.strip() for url in self.start_url.split(" |AND| ")]

    @property
    def images(self) -> list[str]:
        return [self.image] if self.image and isinstance(self.image, str) else list(self.image or [])

    def on(self, sites: Sites) -> Self:
        """With the sites' addresses in place of their names."""
        if self.geolocation:
            raise Unjudgeable("A task with a `geolocation` is not supported.")
        return self.model_copy(update=sites.fill(self.model_dump(include={"intent", "start_url", "eval", "image"})))

    def find(self, name: str, remedy: str) -> Path:
        """The benchmarks write paths from their checkout, which holds the task files."""
        for folder in [*self.file.absolute().parents[:_FOLDERS_UP], Path.cwd()]:
            if (folder / name).is_file():
                return folder / name
        raise Unjudgeable(f"{name} is not beside {self.file.name}, above it or in the working folder. {remedy}.")

    def picture(self, source: str, sites: Sites) -> Image:
        if source.startswith(("http://", "https://")):
            return load_image(sites.fetch(source))
        if Path(source).is_absolute() or ".." in Path(source).parts:  # Or a task could show a model any picture.
            raise Unjudgeable(f"The image {source} is outside the benchmark's folder. Move it there.")
        return load_image(self.find(source, "Get it from the benchmark's repository"))


def read_tasks(path: Path, visual: bool) -> list[Task]:
    # By length first, so that 2.json comes before 10.json.
    files = sorted(path.glob("[!.]*.json"), key=lambda file: (len(file.name), file.name)) if path.is_dir() else [path]
    tasks: dict[str, Task] = {}
    for task in (task for file in files for task in _tasks_in(file, visual)):
        if (first := tasks.setdefault(str(task.task_id), task)) is not task:
            raise PointwrightError(
                f"Task {task.task_id} is in {first.file} and again in {task.file}. Run one set of tasks at a time."
            )
    if not tasks:
        raise PointwrightError(f"{path} holds no tasks. Name a JSON file from the benchmark's config_files.")
    return list(tasks.values())


def _tasks_in(file: Path, visual: bool) -> list[Task]:
    if file.is_file() and file.stat().st_size > _LARGEST_FILE:
        raise PointwrightError(f"{file} is over {_LARGEST_FILE:,} bytes. Split it.")
    content = read_json(file)
    entries = content if isinstance(content, list) else [content]
    if not all(isinstance(entry, dict) for entry in entries):
        raise PointwrightError(f"{file} is neither a task nor a list of tasks. Name one from the benchmark.")
    if not visual and any("visual_difficulty" in entry for entry in entries):
        raise PointwrightError(f"{file} has VisualWebArena's tasks, whose rules differ. Run `eval visualwebarena`.")
    own = {"file": file, "visual": visual}
    return [validate(Task, entry | own, f"{file}, entry {number}") for number, entry in enumerate(entries, 1)]
