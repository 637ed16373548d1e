"""ms-swift's `sft` pipeline on the exported chats. It runs in an environment of its own."""

import time
from typing import Any

from swift.arguments import SftArguments
from swift.pipelines.train.sft import SwiftSft
from swift.template import Template, TemplateMeta, register_template
from train_job import Job
from train_peer import NO_LOSS, run_metered, trainer_settings


class SmolVLMTemplate(Template):  # type: ignore[misc]
    """ms-swift lists no SmolVLM, and its Idefics3 template holds token ids from Llama 3's vocabulary."""

    def _encode(self, inputs: Any) -> dict[str, Any]:
        encoded = super()._encode(inputs)
        image = self.processor(text="<image>", images=inputs.images, add_special_tokens=False, return_tensors="pt")
        tiles = image["input_ids"][0].tolist()
        ids, labels = encoded["input_ids"], encoded["labels"]
        at = ids.index(self.processor.image_token_id)
        ids[at : at + 1], labels[at : at + 1] = tiles, [NO_LOSS] * len(tiles)
        return {**encoded, "pixel_values": image["pixel_values"]}


class MeteredSft(SwiftSft):  # type: ignore[misc]
    def __init__(self, job: Job) -> None:
        arguments = SftArguments(
            **trainer_settings(job),
            model=job.model,
            model_type="idefics3",
            template="smolvlm",
            check_model=False,  # It would ask ModelScope for a newer revision.
            torch_dtype=job.dtype,
            attn_impl="sdpa",
            dataset=[job.data],
            split_dataset_ratio=0,
            load_from_cache_file=False,
            tuner_type="lora",
            target_modules=job.lora_targets,
            lora_rank=job.settings["lora_rank"],
            lora_alpha=job.settings["lora_alpha"],
            lora_dropout=0.0,
            vit_gradient_checkpointing=False,
            use_logits_to_keep=True,
        )
        super().__init__(arguments)
        self.processor.image_processor.size = job.processor_size
        self._job, self._loaded_at = job, time.perf_counter()

    def train(self, trainer: Any) -> None:
        run_metered(trainer, self._job, "ms-swift", self._loaded_at)


def main(job: Job) -> None:
    template = TemplateMeta(
        "smolvlm",
        prefix=["<|im_start|>"],
        prompt=["User:{{QUERY}}<end_of_utterance>\nAssistant:"],
        chat_sep=["<end_of_utterance>\n"],
        suffix=["<end_of_utterance>"],
        template_cls=SmolVLMTemplate,
    )
    register_template(template)
    MeteredSft(job).main()


if __name__ == "__main__":
    main(Job.given())
