"""The peer of `make bench-serve`: plain transformers `generate`, on our pixels, prompt and grammar."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
import transformers
from torch import Tensor

from pointwright.chat import as_dicts
from pointwright.examples import Answer
from pointwright.geometry import Box, Size
from pointwright.images import load_image
from pointwright.models import Model
from pointwright.vlm import cpu
from pointwright.vlm.device import fastest_dtype, pick_device
from pointwright.vlm.grammar import Grammars
from pointwright.vlm.tokens import Tokenizer

_NEAR_TIE = 0.5  # In nats. bf16 keeps logits of this size to about an eighth.


class Generated(NamedTuple):
    answer: Answer
    ids: list[int]
    scores_TV: Tensor


class Peer:
    def __init__(self, model: Model) -> None:
        transformers.logging.disable_progress_bar()
        device = pick_device()
        cpu.keep_freed_memory()  # Our allocator settings, so that they are no part of the ratio.
        module = transformers.AutoModelForImageTextToText.from_pretrained(model.folder, dtype=fastest_dtype(device))
        self._module, self._dialect = module.to(device), model.dialect
        self._tokenizer = tokenizer = Tokenizer(model.folder, model.dialect)
        self._grammars = Grammars(tokenizer.text, module.config.get_text_config().vocab_size, tokenizer.end_of_turn)

    def generate(self, image: bytes, instructions: Sequence[str]) -> list[Generated]:
        """One call, with a row for each instruction."""
        dialect, processor, end = self._dialect, self._tokenizer.processor, self._tokenizer.end_of_turn
        screenshot = load_image(image)
        fitted = dialect.fit(screenshot)
        chats = [as_dicts(dialect.prompt(fitted, text), lambda _: {"type": "image"}) for text in instructions]
        inputs = processor(
            text=processor.apply_chat_template(chats, add_generation_prompt=True),
            images=[[fitted]] * len(chats),
            add_special_tokens=False,
            padding=True,
            padding_side="left",
            return_tensors="pt",
        ).to(self._module.device)
        start, matchers = inputs["input_ids"].shape[1], self._grammars.matchers(dialect.sampling, len(chats))

        def constrain(ids_BT: Tensor, scores_BV: Tensor) -> Any:
            for matcher, ids_T, scores_V in zip(matchers, ids_BT, scores_BV, strict=True):
                if end not in ids_T[start:]:
                    matcher.consume_tokens(ids_T[start:][-1:].tolist())
                    allowed_V = torch.frombuffer(bytearray(matcher.compute_logit_bias()), dtype=torch.uint8)
                    scores_V.masked_fill_(allowed_V.to(scores_V.device) == 0, -torch.inf)
            return scores_BV

        output = self._module.generate(
            **inputs,
            max_new_tokens=dialect.max_answer_tokens,
            do_sample=False,
            eos_token_id=end,
            pad_token_id=end,
            logits_processor=[constrain],
            output_scores=True,
            return_dict_in_generate=True,
        )
        rows = output.sequences[:, start:].tolist()
        texts = self._tokenizer.text.batch_decode(rows, skip_special_tokens=True)
        answers = [dialect.parse(text, Size(*screenshot.size)) for text in texts]
        return list(map(Generated, answers, rows, torch.stack(output.scores, 1)))

    def agreement(self, theirs: Generated, ours: Answer, size: Size) -> str:
        if (theirs.answer.status, theirs.answer.point) == (ours.status, ours.point):
            return "same"
        (spelled,) = self._tokenizer.replies([self._dialect.answer(ours.point and Box(*ours.point, *ours.point), size)])
        for their_token, our_token, scores_V in zip(theirs.ids, spelled, theirs.scores_TV, strict=False):
            if their_token != our_token:
                return "near tie" if scores_V[their_token] - scores_V[our_token] <= _NEAR_TIE else "different"
        return "different"
