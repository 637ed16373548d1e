"""The one folder that uploads come from and downloads go to."""

import itertools
import os
import re
from pathlib import Path

from pointwright.agent.outcome import Refusal
from pointwright.errors import PointwrightError

_FILES_LISTED = 50


class Folder:
    def __init__(self, path: Path | None) -> None:
        self.path = path and path.expanduser().resolve()
        if self.path and not self.path.is_dir():
            raise PointwrightError(f"There is no folder {path}. Make it, or name another for uploads and downloads.")

    def names(self) -> list[str]:
        return (
            sorted(each.name for each in self.path.glob("[!.]*") if each.is_file())[:_FILES_LISTED] if self.path else []
        )

    def require(self) -> Path:
        if self.path is None:
            raise Refusal("DENIED", "No folder was named for uploads and downloads.")
        return self.path

    def file(self, name: str) -> Path:
        """Links are followed first. Hidden files, such as .env, are never given."""
        folder = self.require()
        path = (folder / name.replace("\0", "")).resolve()
        if not path.is_relative_to(folder) or any(part.startswith(".") for part in path.relative_to(folder).parts):
            raise Refusal("DENIED", f"{name} is hidden, or outside the folder for uploads.")
        if not os.path.isfile(path):  # noqa: PTH113  Path's own raises on a name that is too long.
            raise Refusal("NOT_FOUND", f"The folder has no file {name}. It has: {', '.join(self.names()) or 'none'}.")
        return path

    def free_path(self, suggested: str) -> Path:
        """A page names its download, but cannot hide it, overwrite a file or pass it off as the user's instructions."""
        name = Path(re.sub(r"[\\/\0]", "_", suggested).lstrip(".") or "download")
        numbered = (f"{name.stem} ({number}){name.suffix}" for number in itertools.count(2))
        paths = (
            self.require() / each for each in itertools.chain([name.name], numbered) if each.lower() != "agents.md"
        )
        return next(path for path in paths if not os.path.lexists(path))
