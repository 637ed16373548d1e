"""TRL's GRPOTrainer on the exported questions. It runs in an environment of its own."""

import json
import re
import time
from pathlib import Path
from typing import Any

from datasets import Dataset, Image
from peft import LoraConfig
from train_job import Job, Outcome, Row, Step, versions_with
from train_peer import trainer_settings
from transformers import AutoModelForImageTextToText, AutoProcessor, TrainerCallback
from trl import GRPOConfig, GRPOTrainer


def main(job: Job) -> None:
    task, rewards = json.loads(Path(job.data).read_text()), list[float]()
    dataset = Dataset.from_list(task["questions"]).cast_column("image", Image())
    processor = AutoProcessor.from_pretrained(job.model, size=job.processor_size)
    processor.tokenizer.eos_token = task["end_of_turn"]
    model = AutoModelForImageTextToText.from_pretrained(job.model, dtype=job.dtype, attn_implementation="sdpa")
    model.to(job.device)

    def hit(completions: list[Any], span: list[list[float]], **_: Any) -> list[float]:
        """A box is half of the screen, so the first number decides."""
        matches = [re.fullmatch(task["pattern"], each[0]["content"].strip()) for each in completions]
        hits = [
            bool(match and match[1] and low <= int(match[1]) <= high)
            for match, (low, high) in zip(matches, span, strict=True)
        ]
        rewards.extend(hits)
        return list(map(float, hits))

    config = GRPOConfig(
        **trainer_settings(job),
        num_generations=task["samples"],
        max_completion_length=task["longest_reply"],
        temperature=1.0,
        beta=0.0,
    )
    lora = LoraConfig(
        r=job.settings["lora_rank"], lora_alpha=job.settings["lora_alpha"], target_modules=job.lora_targets
    )
    trainer = GRPOTrainer(model, hit, config, dataset, processing_class=processor, peft_config=lora)
    trainable = sum(weight.numel() for weight in trainer.model.parameters() if weight.requires_grad)
    outcome, training_step, started = (
        Outcome(trainable, versions_with("trl")),
        trainer._compute_loss,
        time.perf_counter(),
    )

    def watched(model: Any, inputs: Any) -> Any:
        prompts, replies = (
            [ids[mask.bool()].tolist() for ids, mask in zip(inputs[f"{part}_ids"], inputs[f"{part}_mask"], strict=True)]
            for part in ("prompt", "completion")
        )
        outcome.rows.extend(Row(prompt, [reply]) for prompt, reply in zip(prompts, replies, strict=True))
        return training_step(model, inputs)

    class Meter(TrainerCallback):  # type: ignore[misc]
        def on_step_end(self, *_: Any, **__: Any) -> None:
            outcome.steps.append(Step(time.perf_counter() - started, len(rewards), 1 - sum(rewards) / len(rewards)))
            rewards.clear()

    trainer._compute_loss = watched
    trainer.add_callback(Meter())
    for weight in trainer.model.parameters():  # Generation has no autocast, and an fp32 adapter would slow it.
        weight.data = weight.data.to(model.dtype)
    trainer.train()
    outcome.write(job.outcome)


if __name__ == "__main__":
    main(Job.given())
