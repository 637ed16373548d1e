"""Puts what a page downloads into the folder, whole or not at all."""

import shutil
from contextlib import suppress

from playwright.async_api import Download, Error

from pointwright.agent.browser.traffic import Traffic
from pointwright.agent.folder import Folder
from pointwright.agent.outcome import Refusal
from pointwright.files import staged


class Downloads:
    def __init__(self, folder: Folder, traffic: Traffic) -> None:
        self._folder, self._traffic = folder, traffic
        self._saved: list[str] = []

    def take(self) -> list[str]:
        """The names of those saved since this was last asked."""
        taken, self._saved = self._saved, []
        return taken

    async def save(self, download: Download) -> None:
        self._traffic.expect(download)
        with suppress(Error, Refusal, OSError):
            whole = await download.path()
            with staged(path := self._folder.free_path(download.suggested_filename)) as draft:
                shutil.copyfile(whole, draft)
            self._saved.append(path.name)
        self._traffic.arrived(download, "download")
