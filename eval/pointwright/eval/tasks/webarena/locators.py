"""Parses a task's JavaScript locator into a tree of reads, which page.js walks. Its text never runs."""

import re
from typing import Any

from pointwright.data.trials import Unjudgeable

Tree = list[Any]  # Its kind, and then its parts.

_PROPERTIES = {
    "outerText", "innerText", "textContent", "innerHTML", "outerHTML", "value", "checked", "selected", "selectedIndex",
    "disabled", "title", "href", "src", "className", "length", "body", "children", "parentElement", "firstChild",
    "lastChild", "firstElementChild", "lastElementChild", "nextElementSibling", "previousElementSibling",
}  # fmt: skip
_METHODS = {
    "querySelector", "querySelectorAll", "getElementById", "getAttribute", "includes", "join", "substr", "substring",
    "toLocaleLowerCase", "toLowerCase", "toString", "trim",
}  # fmt: skip
_OVER_A_LIST = {"map", "find", "filter"}
_LONGEST, _DEEPEST = 2000, 20
_TOKEN = re.compile(r"""\s*("(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|[A-Za-z_]\w*|[0-9]+|\[\.\.\.|\?\.|\|\||=>|\S)""")
# The two wrappers of VisualWebArena's `lambda:` locators.
_GUARDED = re.compile(
    r"\(\(\) ?=> ?\{ ?try ?\{ ?return (.+?);? ?\} ?catch ?(?:\(\w+\))? ?\{ ?return (.+?);? ?\} ?\}\)\(\)"
)
_OR_ZERO = re.compile(r"\(\(\) ?=> ?\{ ?(\w+) ?= ?(.+); ?return \1 ?\? ?\1 ?: ?0;? ?\}\)\(\)")


class Unsupported(Unjudgeable):
    def __init__(self, what: str) -> None:
        super().__init__(f"The evaluator is not supported: {what}.")


def parse_locator(text: str) -> Tree:
    return _Parser(text).whole()


def parse_lambda(text: str) -> Tree:
    if len(text := text.strip()) <= _LONGEST:
        if guarded := _GUARDED.fullmatch(text):
            return ["try", parse_locator(guarded[1]), parse_locator(guarded[2])]
        if number := _OR_ZERO.fullmatch(text):
            return ["or", parse_locator(number[2]), ["constant", 0]]
    return parse_locator(text)


def parse_preparation(text: str) -> Tree:
    """The only thing that a task may do to a page before it is read is to click."""
    target = text.strip().removesuffix(";")
    if not target.endswith(".click()"):
        raise Unsupported(f"the preparation {text!r:.100} is not a click")
    return ["call", parse_locator(target.removesuffix(".click()")), "click", [], False]


class _Parser:
    def __init__(self, text: str) -> None:
        if len(text) > _LONGEST:
            raise Unsupported(f"a locator has over {_LONGEST:,} characters")
        self._text, self._tokens = text, _TOKEN.findall(text.strip().removesuffix(";"))[::-1]
        self._item: str | None = None  # The parameter of the arrow function that is being read.
        self._depth = 0

    def whole(self) -> Tree:
        tree = self._alternatives()
        self._expect("")
        return tree

    def _alternatives(self) -> Tree:
        self._depth += 1
        tree = self._sum()
        while self._takes("||"):
            tree = ["or", tree, self._sum()]
        self._depth -= 1
        return tree

    def _sum(self) -> Tree:
        tree = self._chain()
        while self._takes("+"):
            tree = ["plus", tree, self._chain()]
        return tree

    def _chain(self) -> Tree:
        tree, optional = self._start(), False
        for _ in range(_DEEPEST):
            if self._takes("["):
                if not re.fullmatch("[0-9]+", index := self._next()):
                    raise self._refusal(index)
                self._expect("]")
                tree = ["get", tree, int(index), optional]
            elif self._takes("."):
                tree = self._member(tree, optional)
            elif self._takes("?."):
                tree = self._member(tree, optional := True)
            else:
                return tree
        raise self._refusal("so long a chain")

    def _member(self, owner: Tree, optional: bool) -> Tree:
        name = self._next()
        if name in _PROPERTIES:
            return ["get", owner, name, optional]
        if name in _METHODS:
            self._expect("(")
            given: list[Tree] = []
            while not self._takes(")"):
                if given:
                    self._expect(",")
                given.append(self._alternatives())
            return ["call", owner, name, given, optional]
        if name not in _OVER_A_LIST or self._item:  # Loops inside loops could keep a page busy for ever.
            raise self._refusal(name)
        self._expect("(")
        self._item = self._next()
        self._expect("=>")
        body, self._item = self._until(")"), None
        return ["call", owner, name, [["function", body]], optional]

    def _start(self) -> Tree:
        token = self._next()
        if self._depth > _DEEPEST:
            raise self._refusal("so deep a nesting")
        if len(token) > 1 and token[0] in "'\"" and not re.search("[a-zA-Z0-9]", "".join(re.findall(r"\\(.)", token))):
            return ["constant", re.sub(r"\\(.)", r"\1", token[1:-1])]
        if re.fullmatch("[0-9]+", token):
            return ["constant", int(token)]
        if token == self._item:
            return ["item"]
        match token:
            case "document":
                return ["document"]
            case "(":
                return self._until(")")
            case "[...":
                return ["list", self._until("]")]
            case "Array":
                self._expect(".", "from", "(")
                return ["list", self._until(")")]
            case "parseFloat":
                self._expect("(")
                return ["number", self._until(")")]
        raise self._refusal(token)

    def _until(self, closing: str) -> Tree:
        tree = self._alternatives()
        self._expect(closing)
        return tree

    def _next(self) -> str:
        return str(self._tokens.pop()) if self._tokens else ""

    def _takes(self, token: str) -> bool:
        return self._tokens[-1:] == [token] and bool(self._next())

    def _expect(self, *tokens: str) -> None:
        for token in tokens:
            if (found := self._next()) != token:
                raise self._refusal(found)

    def _refusal(self, token: str) -> Unsupported:
        return Unsupported(f"the locator {self._text!r:.100} has {token or 'an early end':.40}")
