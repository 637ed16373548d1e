"""Where a recording's addresses lie when it is replayed from another start."""

from dataclasses import dataclass
from urllib.parse import unquote, urlsplit

from pointwright.agent.rules import without_ids
from pointwright.agent.urls import origin_of


@dataclass(frozen=True)
class Addresses:
    starts: list[tuple[str, str]]  # Then and now: the address that was opened, and the page that it led to.

    def now(self, url: str) -> list[str]:
        """The likeliest first. From /en/ to /de/ a page moves along, and /api/ does not."""
        bare, origin = _bare(url), origin_of(url)
        found, (opened, opened_now) = [], self.starts[0]
        if bare == _bare(opened):
            found.append(_bare(opened_now) + url.removeprefix(bare))
        if bare.startswith(_folder(opened)):
            found.append(_folder(opened_now) + url.removeprefix(_folder(opened)))
        moved = next((origin_of(now) for then, now in self.starts if origin_of(then) == origin), origin)
        return list(dict.fromkeys([*found, url.replace(origin, moved, 1)]))

    def agree(self, recorded: str, url: str) -> bool:
        return page_of(url) in map(page_of, self.now(recorded))


def path_of(url: str) -> str:
    return without_ids(unquote(urlsplit(url).path) or "/")


def page_of(url: str) -> str:
    """An address without its query and its ids. A route after # counts."""
    parts = urlsplit(url)
    route = f"#{path_of(parts.fragment.lstrip('!'))}" if parts.fragment.startswith(("/", "!/")) else ""
    place = origin_of(url) + path_of(url).rstrip("/") if parts.netloc else origin_of(url)
    return (place + route).casefold()


def _bare(url: str) -> str:
    return url.partition("#")[0].partition("?")[0]


def _folder(url: str) -> str:
    bare = _bare(url)
    return bare[: bare.rfind("/") + 1] or bare
