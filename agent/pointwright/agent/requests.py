"""Tells a request that only reads from one that may change something, and holds each until that is decided."""

import base64
import json
import re
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any, NamedTuple
from urllib.parse import parse_qs, unquote_plus, urlsplit

from playwright.async_api import Browser, CDPSession, Error

# Applications do these on a plain GET.
DESTROYS = re.compile(
    r"(?<!b)(?<!cata)(?<!dia)(?:log|sign)(?:out|off)(?![a-z]*(?:line|er))|退出|删除|削除|ログアウト"
    r"|\b(?:(?:log|sign) (?:me )?(?:out|off)|delete(?!d)\w*|del(?= /|$)|remove|destroy|purge|erase|wipe|unsubscribe"
    r"|revoke|deactivate|terminate|end session|session / end|auth / out|abmelden|ausloggen|löschen|loeschen|entfernen"
    r"|d[ée]connexion|d[ée]connecter|supprimer|cerrar sesi[oó]n|salir|eliminar|borrar|sair|excluir|esci|elimina"
    r"|uitloggen|afmelden|verwijder(?:en)?|wyloguj|usuń|logga ut|выйти|выход|удалить|خروج|الخروج|حذف|إزالة)\b"
)
_COMMITS = re.compile(r"(?:^|/ )(?:pay|buy|purchase|charge|transfer|send)(?: /|$)")
_ASSET = re.compile(r"\.(?:css|m?js|map|wasm|svg|png|jpe?g|gif|webp|avif|ico|woff2?|ttf|otf)$", re.IGNORECASE)
_GRAPHQL_KEYS = {"query", "variables", "operationName", "extensions"}
_GRAPHQL_NOISE = re.compile(r'"""(?:\\"""|[\s\S])*?"""|"(?:\\.|[^"\\])*"|#[^\n\r]*')


class Paused(NamedTuple):
    method: str
    url: str
    body: bytes
    kind: str  # Chromium's resource type, such as Document or Ping.
    frame_id: str


async def hold_requests(
    browser: Browser, passes: Callable[[Paused], Awaitable[bool]], pattern: str, error: str
) -> CDPSession:
    """Unlike Playwright's routes, this also sees redirects, and beacons sent while a page closes."""
    session = await browser.new_browser_cdp_session()

    async def decide(event: dict[str, Any]) -> None:
        request, verdict = event["request"], {"requestId": event["requestId"]}
        body = b"".join(base64.b64decode(entry.get("bytes", "")) for entry in request.get("postDataEntries", []))
        paused = Paused(request["method"], request["url"], body, event["resourceType"], event.get("frameId", ""))
        with suppress(Error):  # Its page has closed.
            if await passes(paused):
                await session.send("Fetch.continueRequest", verdict)
            else:
                await session.send("Fetch.failRequest", verdict | {"errorReason": error})

    session.on("Fetch.requestPaused", decide)
    await session.send("Fetch.enable", {"patterns": [{"urlPattern": pattern}]})
    return session


def only_reads(method: str, url: str, body: bytes, *, may_be_asset: bool = True) -> bool:
    parts = urlsplit(url)
    if method in ("GET", "HEAD", "OPTIONS"):
        queries = parse_qs(parts.query).get("query", [])
        if any("mutation" in _operations(query) for query in queries):
            return False
        return bool(may_be_asset and _ASSET.search(parts.path)) or not (
            DESTROYS.search(words := words_of(url)) or _COMMITS.search(words)
        )
    return method == "POST" and not DESTROYS.search(words_of(url)) and _only_queries(body)


def words_of(url: str) -> str:
    parts = urlsplit(url)
    steps = re.split("[/&=;]", unquote_plus("/".join([parts.path, parts.query, parts.fragment])))
    return " / ".join(filter(None, map(plain_words, steps)))


def plain_words(text: str) -> str:
    return re.sub(r"[\W_\d]+", " ", re.sub("(?<=[a-z])(?=[A-Z])", " ", text)).casefold().strip()


def _only_queries(body: bytes) -> bool:
    """Whether this is a GraphQL request, or a batch of them, that only reads."""
    try:
        parsed = json.loads(body)
    except ValueError:
        return False
    requests = parsed if isinstance(parsed, list) else [parsed]
    if not all(
        isinstance(request, dict) and isinstance(request.get("query"), str) and request.keys() <= _GRAPHQL_KEYS
        for request in requests
    ):
        return False
    operations = [_operations(request["query"]) for request in requests]
    return bool(requests) and all(found and found <= {"query", "fragment"} for found in operations)


def _operations(document: str) -> set[str]:
    """The first word of each top-level definition. A bare selection is a query."""
    found, depth, starting = set(), 0, True
    for token in re.findall(r"[{}()]|\w+", _GRAPHQL_NOISE.sub(" ", document)):
        if starting:
            found.add("query" if token == "{" else token)
        depth += (token in "{(") - (token in "})")
        starting = depth == 0 and token == "}"
    return found if starting else found | {"unfinished"}
