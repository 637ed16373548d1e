"""Compares texts, numbers and addresses as the benchmarks do. Where the two differ, `visual` is VisualWebArena."""

import re
from collections.abc import Callable
from contextlib import suppress
from urllib.parse import parse_qs, urlparse

from pointwright.eval.tasks.webarena.locators import Unsupported

_TOLERANCE = 1e-8  # It is always in the answer's favour, so 70 meets "< 70".
_COMPARISON = re.compile(r"\s*(<=?|>=?|==)\s*(-?[0-9]+(?:\.[0-9]+)?)\s*")
# The benchmarks split words by the Penn Treebank's conventions, through NLTK.
_STANDS_ALONE = re.compile(
    r"""[][(){}<>;@#$%&?!*"`«»“”‘’„\u2012-\u2015]|--|''|\.{2,}|[:,](?!\d)"""
    r"|(?<!\w)'(?!(?:re|ve|ll|[mtsdn])\b)(?=\w)"
)
_FULL_STOP = re.compile(r"""(?<!\.)\.(?=[])}>"'»”’]*(?:\s|$))""")
_NO_SENTENCE_END = re.compile(r"(?:^|[\s$(])(?:-?\d[\d,.-]*|[^\W\d])\.\s+[^\W\d]")  # An ordinal or an initial.
_CLITIC = re.compile(r"(?<=[^'\s])('(?:[smd]|ll|re|ve)?|n't)(?=\s|$)")


def alternatives(text: str) -> list[str]:
    return text.split(" |OR| ")


def cleaned(text: str, visual: bool) -> str:
    text = text if visual else text.strip()
    return (text[1:-1] if text[:1] in ("'", '"') and text[-1] == text[0] else text).lower()


def words(text: str) -> list[str]:
    def stop(match: re.Match[str]) -> str:
        nearby = max(0, match.start() - 40)
        others = _NO_SENTENCE_END.finditer(text, nearby, match.end() + 10)
        return "." if any(other.start() <= match.start() < other.end() for other in others) else " . "

    return _CLITIC.sub(r" \1", _STANDS_ALONE.sub(r" \g<0> ", _FULL_STOP.sub(stop, text))).split()


def includes(text: str, wanted: str, *, visual: bool, by_word: bool) -> bool:
    """`by_word` keeps a single word from being found inside another, as 0 is in 10."""
    text, wanted = cleaned(text, visual), cleaned(wanted, visual)
    return wanted in (words(text) if by_word and len(words(wanted)) == 1 else text)


def comparison(condition: str) -> Callable[[str | float], bool]:
    """Of a number, or of a text that is a whole number."""
    if not (match := _COMPARISON.fullmatch(condition)):
        raise Unsupported(f"{condition!r:.60} is not a comparison such as >= 3")
    operator, bound = match[1], float(match[2])

    def holds(value: str | float) -> bool:
        with suppress(ValueError, OverflowError):
            above = (int(value.replace(",", "")) if isinstance(value, str) else value) - bound
            return {"<": above, ">": -above, "=": abs(above)}[operator[0]] <= _TOLERANCE
        return False

    return holds


def url_rule(reference: str, note: str | None, visual: bool) -> Callable[[str], bool]:
    note = note or ("EXACT" if visual else "GOLD in PRED")
    if note not in ("EXACT", "GOLD in PRED"):
        raise Unsupported(f"the url_note {note!r:.60} is unknown")

    def plain(url: str) -> str:
        return url.replace("localhost", "127.0.0.1").removesuffix("/") if visual else url.rstrip("/")

    wanted = [plain(url) for url in alternatives(reference)]
    if note == "EXACT":
        return lambda url: plain(url) in wanted
    if visual:
        return lambda url: any(each in plain(url) for each in wanted)
    return lambda url: _covers(plain(url), wanted)


def _covers(url: str, wanted: list[str]) -> bool:
    """It holds one of the paths and, for every key in any of their queries, one of that key's values."""
    found, references = urlparse(url), [urlparse(each) for each in wanted]
    query, queries = parse_qs(found.query), parse_qs("&".join(each.query for each in references))
    return any(each.netloc + each.path in found.netloc + found.path for each in references) and all(
        set(values) & set(query.get(key, [])) for key, values in queries.items()
    )
