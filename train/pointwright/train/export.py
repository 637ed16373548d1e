"""Writes the model folder: merged weights, the adapter beside them, the manifest and a model card."""

from collections.abc import Iterable
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

import torch
from torch import Tensor

from pointwright.errors import PointwrightError, first_line
from pointwright.examples import Screen
from pointwright.files import staged, write_text
from pointwright.manifest import Manifest, Rounds, best_of
from pointwright.models import Model, hash_weights
from pointwright.progress import say
from pointwright.train.adapter import Adapter
from pointwright.train.calibrating import calibrate
from pointwright.train.card import model_card
from pointwright.train.checkpoints import History
from pointwright.train.settings import TrainSettings
from pointwright.vlm.network import Network

_LIBRARIES = ("pointwright", "torch", "transformers", "peft", "accelerate", "pillow")


def export_model(
    base: Model,
    data_sha256: str,
    settings: TrainSettings,
    history: History,
    rounds: Rounds | None,
    last_weights: dict[str, Tensor],
    validation: Iterable[Screen],
    out: Path,
) -> None:
    with staged(out) as folder:
        _save_weights(base, settings, history, last_weights, folder)
        manifest = Manifest(
            base_model=base.name,
            base_revision=base.revision,
            dialect=base.dialect.name,
            max_pixels=base.dialect.max_pixels,
            weights_sha256=hash_weights(folder),
            data_sha256=data_sha256,
            libraries={name: version(name) for name in _LIBRARIES},
            training=settings.model_dump(),
            losses=[round(step.loss, 4) for step in history.steps],
            decisions=sum(step.decisions for step in history.steps),
            validation=tuple(history.candidates),
            rounds=rounds,
        )
        try:
            manifest = manifest.with_calibration(calibrate(replace(base, folder=folder, manifest=None), validation))
        except (PointwrightError, RuntimeError) as error:  # The weights matter more.
            say(f"Calibration failed ({first_line(error)}). `pointwright calibrate` can add it to the saved model.")
        manifest.write(folder)
        write_text(folder / "README.md", model_card(manifest, sum(step.targets for step in history.steps)))
    say(manifest.verdict)


def _save_weights(
    base: Model, settings: TrainSettings, history: History, last_weights: dict[str, Tensor], folder: Path
) -> None:
    """The base is loaded afresh, so that the adapter is merged into 16 bits however it was trained."""
    network = Network.load(base, torch.bfloat16, torch.device("cpu"))
    adapter = Adapter(network, settings.model_copy(update={"gradient_checkpointing": False}))
    # peft would record the download cache's path, which means nothing on another machine.
    config = adapter.peft.active_peft_config
    config.base_model_name_or_path, config.revision = base.name, base.revision
    chosen = best_of(history.candidates)
    if history.plain_weights and history.rounds[0].first_step == len(history.steps):
        last_weights = history.plain_weights  # The rounds went back to earlier ones, and took no step.
    elif history.plain_weights:
        _save_adapter(adapter, history.plain_weights, folder / "adapter-plain")
    if chosen and chosen.step < len(history.steps):  # A narrow verdict must not cost a night's work.
        _save_adapter(adapter, last_weights, folder / "adapter-last")
    _save_adapter(adapter, history.best_weights or last_weights, folder / "adapter")
    adapter.peft.merge_and_unload().save_pretrained(folder)
    network.tokenizer.processor.save_pretrained(folder)


def _save_adapter(adapter: Adapter, weights: dict[str, Tensor], folder: Path) -> None:
    adapter.restore(weights)
    adapter.peft.save_pretrained(folder, save_embedding_layers=False)
    (folder / "README.md").unlink(missing_ok=True)  # peft's blank model card.
