"""From a folder or a hub name to checked weights and the dialect they speak. No torch is loaded."""

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from pointwright import hub
from pointwright.calibration import Calibration
from pointwright.dialects import DIALECTS, Dialect
from pointwright.errors import PointwrightError
from pointwright.files import read_json
from pointwright.manifest import MANIFEST_NAME, Manifest

_SMALL_FILES = ("*.json", "*.txt", "*.jinja")
_SMOLVLM_TILE = 512
_USE_INSTEAD = "Use Qwen3-VL (such as Qwen/Qwen3-VL-4B-Instruct), GUI-Owl-1.5, Qwen2.5-VL or SmolVLM."
TEXT_TOKENS = 2048  # Room for the words of a prompt and its reply, beside the image.


class Identity(BaseModel, frozen=True):
    """Which weights answer, and how they are asked."""

    name: str
    weights_sha256: str | None  # None for a plain OpenAI-compatible server, which does not say.
    dialect: str
    max_pixels: int
    calibration: str | None = None  # A hash of it. Without one, confidence only ranks answers.

    def answers_like(self, other: "Identity") -> bool:
        return self == other.model_copy(update={"name": self.name})


@dataclass(frozen=True)
class Model:
    name: str  # A hub name, or an absolute path.
    folder: Path
    revision: str | None
    dialect: Dialect
    weights_sha256: str
    manifest: Manifest | None  # None for a model that Pointwright did not tune.

    @property
    def identity(self) -> Identity:
        return Identity(
            name=self.name,
            weights_sha256=self.weights_sha256,
            dialect=self.dialect.name,
            max_pixels=self.dialect.max_pixels,
            calibration=self.calibration.sha256 if self.calibration else None,
        )

    @property
    def calibration(self) -> Calibration | None:
        """It holds only for the prompt and the resolution that it was fitted with."""
        manifest, asked = self.manifest, (self.dialect.name, self.dialect.max_pixels)
        return manifest.calibration if manifest and (manifest.dialect, manifest.max_pixels) == asked else None

    @property
    def max_tokens(self) -> int:
        return self.dialect.max_image_tokens() + TEXT_TOKENS

    @property
    def text_config(self) -> dict[str, Any]:
        return _text_config(_read_config(self.name, self.folder))


def resolve_model(
    name: str | Path, *, revision: str | None = None, max_pixels: int | None = None, dialect: str | None = None
) -> Model:
    """`max_pixels` and `dialect` default to the manifest's, or else to what suits the untuned model."""
    folder = Path(os.path.expanduser(name))  # noqa: PTH111  Path's own raises on an unknown ~user.
    on_hub = not folder.exists()
    if on_hub:
        name = _as_hub_name(name)
        folder = hub.download(name, ["config.json", MANIFEST_NAME], revision=revision)
        revision = folder.name
    else:
        if (folder / "model" / MANIFEST_NAME).exists():
            folder /= "model"  # A run folder stands for its model.
        folder, revision = folder.resolve(), None
        name = str(folder)
    manifest = Manifest.read(folder) if (folder / MANIFEST_NAME).exists() else None
    config = _read_config(name, folder)
    _refuse_leaks(name, _text_config(config))
    chosen = _choose_dialect(name, _dialects_of(name, config), manifest, dialect)
    speaker = chosen(max_pixels or (manifest.max_pixels if manifest else None))
    if on_hub:  # The large files come only once the model is known to be supported.
        hub.download(name, [*_SMALL_FILES, "model*.safetensors"], revision=revision)
    digest = hash_weights(folder)
    if manifest and manifest.weights_sha256 != digest:
        raise PointwrightError(
            f"The weights in {name} are not the ones that its manifest describes. Copy the whole folder again."
        )
    return Model(name, folder, revision, speaker, digest, manifest)


def hash_weights(folder: Path) -> str:
    files = sorted(folder.glob("model*.safetensors"))
    if not files:
        raise PointwrightError(f"{folder} holds no model*.safetensors weights. Download or copy the whole model.")
    digest = hashlib.sha256()
    for path in files:
        with path.open("rb") as file:
            hashlib.file_digest(file, lambda: digest)
    return digest.hexdigest()


def _as_hub_name(name: str | Path) -> str:
    """A mistyped path is not sent to the hub."""
    path = Path(name)
    if isinstance(name, Path) or len(path.parts) != 2 or name[0] in "./~" or path.parent.is_dir():
        raise PointwrightError(
            f"There is no model folder {name}. Check the path, or give a hub name such as Qwen/Qwen3-VL-4B-Instruct."
        )
    return name


def _read_config(name: str, folder: Path) -> dict[str, Any]:
    config = read_json(folder / "config.json") if (folder / "config.json").is_file() else None
    if not isinstance(config, dict):
        raise PointwrightError(f"{name} is not a model: it has no config.json. Give a folder such as runs/demo/model.")
    return config


def _text_config(config: dict[str, Any]) -> dict[str, Any]:
    """The language model's settings. Qwen2.5-VL is published with them at the top level."""
    return config.get("text_config") or config


def _refuse_leaks(name: str, text: dict[str, Any]) -> None:
    """Questions share a row, and only the attention mask keeps them apart."""
    layers = set(text.get("layer_types") or ()) - {"full_attention"}
    if text.get("sliding_window") and text.get("use_sliding_window", True):
        layers.add("sliding_attention")
    if layers:
        raise PointwrightError(
            f"{name} has {' and '.join(sorted(layers))} layers. Questions about a screenshot share one row, and only "
            "full attention follows the mask that separates them: here they would leak into each other or lose "
            f"their window. {_USE_INSTEAD}"
        )


def _dialects_of(name: str, config: dict[str, Any]) -> dict[str, type[Dialect]]:
    model_type = config.get("model_type")
    if model_type == "idefics3" and config.get("vision_config", {}).get("image_size") != _SMOLVLM_TILE:
        model_type = "idefics3 without 512 px tiles"
    spoken = {dialect.name: dialect for dialect in DIALECTS if dialect.model_type == model_type}
    if not spoken:
        raise PointwrightError(f"{name} is an unsupported model ({model_type}). {_USE_INSTEAD}")
    return spoken


def _choose_dialect(
    name: str, spoken: dict[str, type[Dialect]], manifest: Manifest | None, wanted: str | None
) -> type[Dialect]:
    if manifest and manifest.dialect not in spoken:
        raise PointwrightError(
            f"The manifest in {name} names the dialect {manifest.dialect!r}, which this model does not speak. "
            "Restore the manifest, or upgrade Pointwright."
        )
    if wanted is not None:
        if wanted not in spoken:
            raise PointwrightError(f"{name} does not speak {wanted!r}. Set the dialect to {' or '.join(spoken)}.")
        return spoken[wanted]
    if manifest:
        return spoken[manifest.dialect]
    # GUI-Owl's config is Qwen3-VL's, so only the name tells them apart.
    title = Path(name).name.lower()
    natives = [dialect for dialect in spoken.values() if any(part.lower() in title for part in dialect.native_to)]
    return [*natives, *spoken.values()][0]
