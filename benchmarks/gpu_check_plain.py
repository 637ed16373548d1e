"""transformers' own forward pass, one question a row, which the GPU check compares with."""

import gc
from typing import Any

import torch
from torch import Tensor
from transformers import AutoModelForImageTextToText

from pointwright.chat import as_dicts
from pointwright.examples import Screen, Target
from pointwright.images import load_image
from pointwright.models import Model
from pointwright.vlm.tokens import Tokenizer


def load_plain(model: Model, device: torch.device) -> Any:
    return AutoModelForImageTextToText.from_pretrained(model.folder, dtype=torch.bfloat16, use_kernels=False).to(device)


def plain_inputs(
    tokenizer: Tokenizer, screen: Screen, target: Target, reply: list[int] | None = None
) -> tuple[dict[str, Tensor], Tensor]:
    dialect = tokenizer.dialect
    chat = dialect.prompt(dialect.fit(load_image(screen.image)), target.instruction)
    row = tokenizer.processor.apply_chat_template(
        as_dicts(chat, lambda image: {"type": "image", "image": image}),
        add_generation_prompt=True,
        tokenize=True,
        return_dict=True,
        return_tensors="pt",
    )
    reply_1R = torch.tensor([reply] if reply else tokenizer.replies([dialect.answer(target.box, screen.size)]))
    fed = reply_1R[:, :-1]
    tails = {"input_ids": fed, "attention_mask": torch.ones_like(fed), "mm_token_type_ids": torch.zeros_like(fed)}
    return dict(row) | {name: torch.cat([row[name], tail], dim=1) for name, tail in tails.items()}, reply_1R[0]


def plain_logprobs(module: Any, row: dict[str, Tensor], reply_R: Tensor, bias_RV: Tensor | float = 0) -> Tensor:
    moved = {name: tensor.to(module.device) for name, tensor in row.items()}
    logits_RV = module(**moved, logits_to_keep=len(reply_R), use_cache=False).logits[0].float()
    return -torch.nn.functional.cross_entropy(logits_RV + bias_RV, reply_R.to(module.device), reduction="none")


def free() -> None:
    gc.collect()
    torch.cuda.empty_cache()
