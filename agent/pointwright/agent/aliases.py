"""Names that mean the same control, such as "Save", "Speichern" and "Enregistrer"."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import lru_cache


@lru_cache(4096)
def plain(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).replace("’", "'").casefold().split())


def fits(pattern: str, text: str | None) -> bool:
    """Unlike fnmatch, a bracket or a question mark in a button's name is itself."""
    return text is not None and re.fullmatch(".*".join(map(re.escape, pattern.split("*"))), text, re.DOTALL) is not None


class Aliases:
    def __init__(self, table: Mapping[str, str | Sequence[str]]) -> None:
        self._equals: dict[str, set[str]] = defaultdict(set)
        for name, others in table.items():
            row = {plain(each) for each in (name, *([others] if isinstance(others, str) else others))}
            for each in row:
                self._equals[each] |= row

    def spellings(self, name: str) -> set[str]:
        return self._equals.get(plain(name)) or {plain(name)}

    def same(self, first: str, second: str) -> bool:
        return plain(second) in self.spellings(first)

    def occurs(self, words: str, text: str) -> bool:
        whole = plain.__wrapped__(text)
        return any(spelling in whole for spelling in self.spellings(words))


NO_ALIASES = Aliases({})
