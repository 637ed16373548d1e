"""Whether a server answers as transformers does.

Points alone prove little: rounding moves a weak model's points, and a wrong resize may leave a strong one's. So
prompts are counted, and the served tokens are scored by transformers.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean

from pointwright import hub
from pointwright.chat import Reply
from pointwright.errors import PointwrightError
from pointwright.examples import Answer
from pointwright.geometry import Point, Size
from pointwright.models import Model, resolve_model
from pointwright.serve.parity_probes import Probe
from pointwright.serve.parity_reference import Opinion, consult

# All in log-probability. bf16 rounds a logit of 30 to steps of 0.125.
_MEAN_GAP = 0.2
_NEAR_TIE = 1.0  # For one reply.
_MEAN_REGRET = 0.25  # For all of them: an unsure model never has a strong preference.
_CERTAIN = -0.05  # Tokens that both sides are sure of would only dilute the mean.
_FEWEST_TOKENS = 12  # So that one rough token among few does not decide.
_NO_GAP = 0.01
_TIMES_CLOSER = 3  # After slight tuning both gaps are rounding, and about equal.
_CLICKS_APART = 0.02  # Of the diagonal.


@dataclass(frozen=True)
class Row:
    screen: Size
    instruction: str
    served: str
    transformers: str | None  # None if only the prompt was counted.
    served_point: Point | None
    transformers_point: Point | None
    served_prompt_tokens: int | None
    prompt_tokens: int
    regret: float


@dataclass(frozen=True)
class Parity:
    drifts: list[str]  # Each with its remedy. Empty if the two agree.
    unchecked: list[str]
    mean_logprob_gap: float | None
    rows: list[Row]

    @property
    def summary(self) -> str:
        compared = [row for row in self.rows if row.transformers is not None]
        same = sum(row.served == row.transformers for row in compared)
        gap = self.mean_logprob_gap
        return f"{same} of {len(compared)} replies are the same as transformers'" + (
            "" if gap is None else f", and log-probabilities differ by {gap:.3f} a token"
        )


def compare(model: Model, probes: Sequence[Probe]) -> Parity:
    asked = [(probe.size, *pair) for probe in probes for pair in zip(probe.instructions, probe.replies, strict=True)]
    replies, opinions = [reply for *_, reply in asked], consult(model, probes, "Asking transformers")
    rows = [
        Row(
            size,
            instruction,
            reply.text,
            opinion.text,
            model.dialect.parse(reply.text, size).point,
            model.dialect.parse(opinion.text or "", size).point,
            reply.prompt_tokens or None,
            opinion.prompt_tokens,
            opinion.regret,
        )
        for (size, instruction, reply), opinion in zip(asked, opinions, strict=True)
    ]
    free = [reply for probe in probes for reply in probe.free_replies]
    gap = _mean_gap(free, opinions)
    drifts = [*_prompt_drift(rows), *_click_drift(rows, [click for probe in probes for click in probe.clicks or ()])]
    unchecked = ["the server gives no token counts"] * (not any(reply.prompt_tokens for reply in replies))
    unchecked += ["the server gives no log-probabilities"] * (gap is None)
    if not drifts and gap is not None and gap > _NO_GAP and model.manifest:
        base = _base_at_hand(model)
        base_gap = _mean_gap(free, consult(base, probes, "Asking the untuned model")) if base else None
        if base is None:
            unchecked.append("the untuned model is not on this machine")
        elif base_gap is not None and base_gap * _TIMES_CLOSER < gap:
            drifts.append(
                f"The server answers like the untuned {model.manifest.base_model} (a gap of {base_gap:.3f} a token, "
                f"against {gap:.3f} to the tuned weights). Serve the merged weights in {model.name}, not an adapter."
            )
    return Parity(drifts or list(_answer_drift(rows, gap)), unchecked, gap, rows)


def _prompt_drift(rows: Sequence[Row]) -> Iterator[str]:
    counted = [(row, row.served_prompt_tokens - row.prompt_tokens) for row in rows if row.served_prompt_tokens]
    if any(excess for _, excess in counted):
        worst, _ = max(counted, key=lambda pair: abs(pair[1]))
        cause = (
            "Every prompt is off by as much, so the chat template differs, or the number of tiles. "
            "Serve the model folder's own template and pixel budget."
            if len({excess for _, excess in counted}) == 1
            else "The server resizes screenshots. Give it the model's pixel budget, or use `pointwright serve`."
        )
        yield (
            f"On a {worst.screen} screen the server's prompt has {worst.served_prompt_tokens:,} tokens, and "
            f"training's has {worst.prompt_tokens:,}. {cause}"
        )


def _answer_drift(rows: Sequence[Row], gap: float | None) -> Iterator[str]:
    remedy = "Check that it holds these weights unquantized, with their own processor and chat template."
    regrets = [max(0, row.regret) for row in rows if row.transformers is not None]
    outliers_allowed = 0 if gap is None else 1  # Log-probabilities that agree on the whole outweigh one reply.
    clear = sum(regret > _NEAR_TIE for regret in regrets) > outliers_allowed
    steady = sum(min(regret, _NEAR_TIE) for regret in regrets) > _MEAN_REGRET * len(regrets)
    if gap is not None and gap > _MEAN_GAP:
        yield f"Served log-probabilities are off by {gap:.2f} a token, and rounding explains {_MEAN_GAP}. {remedy}"
    elif clear or steady:
        parted = sum(regret > _MEAN_REGRET for regret in regrets)
        yield f"{parted} served replies differ from transformers' by more than a near tie. {remedy}"


def _click_drift(rows: Sequence[Row], clicks: Sequence[Answer]) -> Iterator[str]:
    def apart(row: Row, click: Answer) -> bool:
        if row.served_point and click.point:
            return math.dist(row.served_point, click.point) > _CLICKS_APART * math.hypot(*row.screen)
        return row.served_point != click.point

    # These are second requests, in which near ties may fall the other way.
    if clicks and (moved := sum(map(apart, rows, clicks))) > 0.75 * len(clicks):
        yield (
            f"{moved} of {len(clicks)} points from /v1/ground are not where the server's own replies point. "
            "Run the same version of Pointwright on both sides."
        )


def _mean_gap(replies: Sequence[Reply], opinions: Sequence[Opinion]) -> float | None:
    pairs = [
        (token.logprob, ours)
        for reply, opinion in zip(replies, opinions, strict=True)
        for token, ours in zip(reply.tokens, opinion.logprobs, strict=False)
    ]
    gaps = [abs(served - ours) for served, ours in pairs if min(served, ours) < _CERTAIN]
    return fmean(gaps + [0] * (_FEWEST_TOKENS - len(gaps))) if pairs else None


def _base_at_hand(model: Model) -> Model | None:
    """Gigabytes are not downloaded for this."""
    manifest = model.manifest
    folder = manifest and hub.at_hand(manifest.base_model, manifest.base_revision)
    try:
        return (
            resolve_model(folder, dialect=model.dialect.name, max_pixels=model.dialect.max_pixels) if folder else None
        )
    except PointwrightError:
        return None
