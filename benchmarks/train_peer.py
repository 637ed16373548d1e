"""What the peers share, as both build on transformers' Trainer: its settings, and a meter on its loop."""

import time
from itertools import groupby
from typing import Any

from peft.helpers import disable_input_dtype_casting
from train_job import Job, Outcome, Row, Step, versions_with
from transformers import TrainerCallback

NO_LOSS = -100
_WARMUP_SHARE, _DECAY_SHARE = 0.03, 0.4  # As in our trainer.


def trainer_settings(job: Job) -> dict[str, Any]:
    on_cpu = job.device == "cpu"
    workers = 0 if on_cpu else 4  # On a CPU, workers would take their cores from the model.
    return {
        "output_dir": f"{job.out}/trainer",
        "use_cpu": on_cpu,
        "bf16": job.dtype == "bfloat16",
        "fp16": False,
        "seed": job.settings["seed"],
        "num_train_epochs": job.settings["epochs"],
        "per_device_train_batch_size": job.rows_a_pass,
        "gradient_accumulation_steps": job.passes_a_step,
        "gradient_checkpointing": False,
        "optim": "adamw_torch_fused",
        "learning_rate": job.settings["learning_rate"],
        "lr_scheduler_type": "constant",  # The meter shapes it.
        "adam_beta2": 0.95,
        "weight_decay": 0.0,
        "dataloader_num_workers": workers,
        "dataloader_persistent_workers": workers > 0,
        "dataloader_pin_memory": not on_cpu,
        "logging_strategy": "no",
        "logging_nan_inf_filter": False,
        "save_strategy": "no",
        "eval_strategy": "no",
        "report_to": "none",
        "disable_tqdm": True,
    }


def run_metered(trainer: Any, job: Job, name: str, loaded_at: float) -> None:
    """`loaded_at` is `time.perf_counter()` once the weights were loaded."""
    trainable = sum(weight.numel() for weight in trainer.model.parameters() if weight.requires_grad)
    outcome = Outcome(trainable, versions_with(name))
    trainer.add_callback(_Meter(trainer, job, outcome, loaded_at))
    # Under autocast, peft's cast of every input to fp32 is wasted. Our trainer skips it too.
    with disable_input_dtype_casting(trainer.model):
        trainer.train()
    outcome.write(job.outcome)


class _Meter(TrainerCallback):  # type: ignore[misc]
    """Records what the model is really fed, and gives the peer our schedule and our time limit."""

    def __init__(self, trainer: Any, job: Job, outcome: Outcome, loaded_at: float) -> None:
        self._settings, self._outcome, self._loaded_at = job.settings, outcome, loaded_at
        self._targets, self._loss = 0, 0.0
        self._training_step, trainer.training_step = trainer.training_step, self._watched_step

    def _watched_step(self, model: Any, inputs: Any, *arguments: Any) -> Any:
        for ids, labels in zip(inputs["input_ids"].tolist(), inputs["labels"].tolist(), strict=True):
            answers = [list(run) for taught, run in groupby(labels, lambda label: label != NO_LOSS) if taught]
            self._outcome.rows.append(Row(ids[: labels.index(answers[0][0])], answers))
            self._targets += len(answers)
        loss = self._training_step(model, inputs, *arguments)
        self._loss += loss.item()
        return loss

    def _seconds(self) -> float:
        return time.perf_counter() - self._loaded_at

    def _time_share(self) -> float:
        minutes: float | None = self._settings["minutes"]
        return self._seconds() / (60 * minutes) if minutes else 0.0

    def on_pre_optimizer_step(self, args: Any, state: Any, control: Any, optimizer: Any, **_: Any) -> None:
        done = max((state.global_step + 0.5) / state.max_steps, self._time_share())
        share = max(0.0, min(1.0, done / _WARMUP_SHARE, (1 - done) / _DECAY_SHARE))
        for group in optimizer.param_groups:
            group["lr"] = share * args.learning_rate

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._outcome.steps.append(Step(self._seconds(), self._targets, self._loss))
        self._targets, self._loss = 0, 0.0
        control.should_training_stop |= self._time_share() >= 1
