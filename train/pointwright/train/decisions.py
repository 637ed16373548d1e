"""An agent's steps as the network learns from them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

from pointwright.actions import Action, Drag, Target
from pointwright.agent.deciding import ACTION_TOKENS
from pointwright.agent.menu import short_ref
from pointwright.data.episodes import Example
from pointwright.train.lessons import Lesson, runs_within
from pointwright.vlm.network import Network, Tree
from pointwright.vlm.tokens import Tokenizer, shared_length

_OPENS_THE_ACTION = '"step": '  # Inside a JSON string, its quotes would be escaped.


def prepare_decision(example: Example, tokenizer: Tokenizer, max_tokens: float) -> Lesson | None:
    """The prompt of a real run, shrunk as it is there. None if it never fits, or shrinking drops the action's ref."""
    prompter, refs = replace(example.moment.prompter), None
    while True:
        prompts = tokenizer.prompts([tokenizer.dialect.shown(prompter.chat(example.moment.situation))])
        refs = _refs_of(example.action).intersection(prompter.refs) if refs is None else refs
        if len(prompts.prefix) + len(prompts.branches[0]) + ACTION_TOKENS <= max_tokens:
            break
        if not prompter.shrink():
            return None
    if not refs.issubset(prompter.refs):
        return None
    replies = tokenizer.replies([prompter.menu.spell(example.reason, example.action)])
    return Lesson(prompts, prompts.branches, replies, [None], example.moment.situation.seen.size)


def action_start(reply: list[int], tokenizer: Tokenizer) -> int:
    """Where a reply's tokens pass from the reason to the action."""
    starts = reversed(range(len(reply)))
    return next(start for start in starts if _OPENS_THE_ACTION in tokenizer.text.decode(reply[start:]))


def _refs_of(action: Action) -> set[str]:
    targets = [action, action.to] if isinstance(action, Drag) else [action]
    return {short_ref(each.ref) for each in targets if isinstance(each, Target) and each.ref}


@dataclass(frozen=True)
class Bundle:
    """Steps as one tree. The text that they all begin with is its prefix, and each has its own images."""

    steps: Sequence[Lesson]
    prefix_tokens: int

    @classmethod
    def of(cls, steps: Sequence[Lesson], tokenizer: Tokenizer) -> Self:
        prompts = [step.prefix_ids for step in steps]
        common = [*prompts[0][: shared_length(prompts)], tokenizer.image_token]
        return cls(steps, common.index(tokenizer.image_token))

    @property
    def replies(self) -> list[list[int]]:
        return [reply for step in self.steps for reply in step.replies]

    @property
    def tokens(self) -> int:
        return self.prefix_tokens + sum(step.tokens - self.prefix_tokens for step in self.steps)

    def tree(self, network: Network) -> Tree:
        trees = [step.tree(network) for step in self.steps]
        heads, middles = zip(*(tree.prefix.cut(self.prefix_tokens) for tree in trees), strict=True)
        return Tree(heads[0], [branch for tree in trees for branch in tree.branches], self.replies, middles)

    def repeated(self, times: int) -> Self:
        return replace(self, steps=[*self.steps] * times)

    def pieces(self, token_budget: float) -> Iterator[Self]:
        lengths = [step.tokens - self.prefix_tokens for step in self.steps]
        for part in runs_within(lengths, token_budget - self.prefix_tokens):
            yield replace(self, steps=self.steps[part])
