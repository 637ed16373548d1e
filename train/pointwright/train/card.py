"""The README of a model folder, in the form that the Hugging Face hub shows."""

from pathlib import Path

import yaml

from pointwright.manifest import Manifest


def model_card(manifest: Manifest, targets: int) -> str:
    """It holds nothing from the screens and no local path, since a card gets published."""
    on_hub = manifest.base_revision is not None
    base = manifest.base_model if on_hub else Path(manifest.base_model).name
    header = {"library_name": "transformers", "pipeline_tag": "image-text-to-text", "tags": ["gui-grounding", "lora"]}
    scores = "".join(f"| {each.step:,} | {each.accuracy:.1%} | {each.targets:,} |\n" for each in manifest.validation)
    table = scores and f"| Step | Accuracy | Targets |\n|--:|--:|--:|\n{scores}"
    confidence = "Its confidence is not calibrated: it only ranks answers."
    if manifest.calibration:
        confidence = f"Its confidence is calibrated on {manifest.calibration.targets:,} validation targets."
    return f"""---
{yaml.safe_dump(header | ({"base_model": base} if on_hub else {}))}---

# A click model tuned from `{base}`

Given a screenshot and a phrase, it names the pixel to click. Pointwright tuned it with LoRA for
{len(manifest.losses):,} steps, in which it saw {targets:,} targets. The licence of the base model applies.

```sh
pointwright ground shot.png "the Save button" --model THIS_FOLDER
```

It expects Pointwright's `{manifest.dialect}` prompt, and screenshots of at most {manifest.max_pixels:,} pixels.
Another prompt or resize will move its clicks. It can miss, so check a click that cannot be undone.

## Validation

{manifest.verdict}

{table}
{confidence}

## Settings

```yaml
{yaml.safe_dump(manifest.training, sort_keys=False)}```

`manifest.json` has the hashes of the weights and the data, and the versions of the libraries.
"""
