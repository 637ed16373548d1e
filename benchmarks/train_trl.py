"""TRL's SFTTrainer on the exported chats. It runs in an environment of its own."""

import json
import time
from pathlib import Path
from typing import Any

import torch
from datasets import Dataset, Image, List
from peft import LoraConfig
from train_job import Job
from train_peer import NO_LOSS, run_metered, trainer_settings
from transformers import AutoModelForImageTextToText, AutoProcessor
from trl import SFTConfig, SFTTrainer

# SmolVLM's own template puts a space before an answer, and TRL would teach the newline after it too.
# A model taught so would be scored on tokens that it never saw.
_SMOLVLM_TEMPLATE = (
    "<|im_start|>{% for message in messages %}"
    "{% set text = message.content | selectattr('text') | map(attribute='text') | join %}"
    "{% if message.role == 'assistant' %}Assistant:{% generation %}{{ text }}<end_of_utterance>{% endgeneration %}"
    "{% else %}{{ 'User:<image>' if loop.first else '\\nUser: ' }}{{ text }}<end_of_utterance>\n{% endif %}"
    "{% endfor %}{% if add_generation_prompt %}Assistant:{% endif %}"
)
_QWEN_TEMPLATE = (
    "{% for message in messages %}<|im_start|>{{ message.role }}{{ '\\n' }}"
    "{% set text = message.content | selectattr('text') | map(attribute='text') | join %}"
    "{% if message.role == 'assistant' %}{% generation %}{{ text }}<|im_end|>{% endgeneration %}"
    "{% else %}{{ '<|vision_start|><|image_pad|><|vision_end|>' if loop.first }}{{ text }}<|im_end|>{% endif %}"
    "{{ '\\n' }}{% endfor %}{{ '<|im_start|>assistant\\n' if add_generation_prompt }}"
)


class AnswerLogitsTrainer(SFTTrainer):  # type: ignore[misc]
    """Without Triton, TRL computes logits and their entropy at every position, and no setting stops it."""

    def compute_loss(self, model: Any, inputs: Any, num_items_in_batch: Any = None) -> torch.Tensor:
        labels_BT = inputs.pop("labels")[:, 1:]
        taught_BT = labels_BT != NO_LOSS
        network = model.get_base_model()
        with self.accelerator.autocast():
            hidden_BTD = network.model(**inputs, use_cache=False).last_hidden_state
            logits_NV = network.lm_head(hidden_BTD[:, :-1][taught_BT]).float()
        loss = torch.nn.functional.cross_entropy(logits_NV, labels_BT[taught_BT], reduction="sum")
        tokens: torch.Tensor = taught_BT.sum() if num_items_in_batch is None else num_items_in_batch
        return loss / tokens


def main(job: Job) -> None:
    chats = [json.loads(line) for line in Path(job.data).read_text().splitlines()]
    dataset = Dataset.from_list(chats).cast_column("images", List(Image()))
    processor = AutoProcessor.from_pretrained(job.model, size=job.processor_size)
    own_template = processor.chat_template
    processor.chat_template = _QWEN_TEMPLATE if "Qwen" in type(processor).__name__ else _SMOLVLM_TEMPLATE
    config = SFTConfig(**trainer_settings(job), assistant_only_loss=True, max_length=None)
    lora = LoraConfig(
        r=job.settings["lora_rank"], lora_alpha=job.settings["lora_alpha"], target_modules=job.lora_targets
    )
    model = AutoModelForImageTextToText.from_pretrained(job.model, dtype=job.dtype, attn_implementation="sdpa")
    model.to(job.device)
    loaded_at = time.perf_counter()
    trainer = (SFTTrainer if job.stock_loss else AnswerLogitsTrainer)(
        model, config, train_dataset=dataset, processing_class=processor, peft_config=lora
    )
    run_metered(trainer, job, "trl", loaded_at)
    trainer.model.merge_and_unload().to(torch.bfloat16).save_pretrained(job.tuned)  # As our export does.
    processor.chat_template = own_template
    processor.save_pretrained(job.tuned)


if __name__ == "__main__":
    main(Job.given())
