"""What `--from` can name, and which links stay inside it."""

import re
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import parse_qsl, unquote, urlsplit
from urllib.request import url2pathname

from pointwright.agent.urls import origin_of, web_url
from pointwright.errors import PointwrightError
from pointwright.files import read_text

_PAGE_SUFFIXES = (".html", ".htm", ".xhtml")
# Narrow, so that a mistyped file name is never contacted as a host.
_LOOKS_LIKE_A_HOST = re.compile(
    r"(localhost|[\w.-]+:\d+|\d+(\.\d+){3}|www\.[\w.-]+|[\w.-]+\.(com|org|net|io|dev|app|edu|gov|local|internal))(/|$)"
)
_AN_ID = re.compile(
    r"(\w+[-_])?\d+|.*\d{3}.*|(?=.*\d)[0-9a-fA-F-]{8,}|(?=(.*\d){3}|(.*[A-Z]){4})[\w-]{12,}|.*@.*|\w+(-\w+){3,}"
)
# What follows one of these, as in /users/ada, is one of its members.
_COLLECTION = re.compile(
    r"u|p|blog|people|(categor|compan|stor|entr)(y|ies)|(article|author|book|channel|contact|course|customer|event"
    r"|file|group|invoice|issue|item|member|order|org|post|product|profile|project|repo|tag|task|team|ticket|topic|user)s?"
)
_ACTIONS = {"add", "create", "edit", "index", "list", "new", "search"}
_ROUTING_KEYS = {"action", "controller", "module", "p", "page", "r", "route", "section", "tab", "view"}


@dataclass(frozen=True)
class Source:
    starts: tuple[str, ...]
    folder: Path | None = None  # For local pages: links may not leave it.

    @classmethod
    def parse(cls, text: str) -> "Source":
        path = _file_of(text) if text.startswith("file:") else Path(text).expanduser()
        if not text.startswith("file:") and ("://" in text or (not path.exists() and _LOOKS_LIKE_A_HOST.match(text))):
            return cls((web_url(text),))
        path = path.resolve()
        if path.is_dir():
            pages = sorted(page for page in path.rglob("*") if _is_page_in(page, path))
            if not pages:
                raise PointwrightError(f"{text} holds no .html file. Give a URL, a list of URLs, or HTML pages.")
            return cls(tuple(page.as_uri() for page in pages), path)
        if path.suffix.lower() in _PAGE_SUFFIXES and path.is_file():
            return cls((path.as_uri(),), path.parent)
        return cls(_read_list(path))

    def holds(self, url: str) -> bool:
        if self.folder:
            return url.startswith("file:") and _is_page_in(_file_of(url).resolve(), self.folder)
        return any(
            _site_of(url) in (_site_of(start), _site_of(start).replace("http:", "https:")) for start in self.starts
        )

    def place_of(self, url: str) -> str:
        """The page's address without its query, which can hold tokens."""
        if self.folder and self.holds(url):
            return _file_of(url).resolve().relative_to(self.folder).as_posix()
        return origin_of(url) + urlsplit(url).path.partition(";")[0]

    def stored_name(self, url: str) -> str:
        """Where a screen is from, without the names and keys that a path can hold."""
        return self.place_of(url) if self.folder else origin_of(url) + self.route_of(url)

    def route_of(self, url: str) -> str:
        """What /orders/1 and /orders/2 have in common."""
        parts = urlsplit(url)
        path = f"/{self.place_of(url)}" if self.folder else unquote(parts.path.partition(";")[0])
        if is_routed_by_fragment(url):
            path += "/" + unquote(parts.fragment).lstrip("!").partition("?")[0]
        steps: list[str] = []
        for step in filter(None, (re.sub(r"\.(x?html?|php|aspx?|jsp)$", "", step) for step in path.split("/"))):
            member = bool(steps) and _COLLECTION.fullmatch(steps[-1]) and step not in _ACTIONS
            steps.append(":id" if member or _AN_ID.fullmatch(step) else step)
        if steps[-1:] == ["index"]:
            steps.pop()
        keys = sorted(f"{k}={v}" for k, v in parse_qsl(parts.query) if k in _ROUTING_KEYS and not _AN_ID.fullmatch(v))
        return "/" + "/".join(steps) + ("?" + "&".join(keys) if keys else "")


def is_routed_by_fragment(url: str) -> bool:
    return urlsplit(url).fragment.startswith(("/", "!"))


def page_url(url: str) -> str:
    """A place within a page is the same page."""
    return url if is_routed_by_fragment(url) else url.partition("#")[0]


def _site_of(url: str) -> str:
    try:
        return origin_of(url).replace("://www.", "://")
    except ValueError:
        return ""


def _file_of(url: str) -> Path:
    return Path(url2pathname(urlsplit(url).path))


def _is_page_in(path: Path, folder: Path) -> bool:
    if path.suffix.lower() not in _PAGE_SUFFIXES or not path.is_relative_to(folder):
        return False
    return not any(part.startswith(".") or part == "node_modules" for part in path.relative_to(folder).parts)


def _read_list(path: Path) -> tuple[str, ...]:
    urls = []
    for number, line in enumerate(read_text(path).splitlines(), 1):
        line = line.strip().strip('"')
        if not line or line.startswith("#"):
            continue
        # A stray word must not become a host name to contact.
        if len(line.split()) > 1 or not (re.match("https?://", line, re.IGNORECASE) or _LOOKS_LIKE_A_HOST.match(line)):
            raise PointwrightError(f"{path} line {number} is not just a URL. Put one on each line, as https://...")
        urls.append(web_url(line))
    if not urls:
        raise PointwrightError(f"{path} lists no URL. Put one on each line.")
    return tuple(dict.fromkeys(urls))
