"""The README of a model folder, in the form that the Hugging Face hub shows."""

from pathlib import Path

import yaml

from pointwright.manifest import Manifest, count_examples

_CLICKS = "Given a screenshot and a phrase, it names the pixel to click."
_ACTS = "Given a goal and a page in the prompt of Pointwright's agent, it chooses the next action."
_GROUND = 'pointwright ground shot.png "the Save button" --model THIS_FOLDER'
_AGENT = 'pointwright agent "the goal" --url URL --model THIS_FOLDER'


def model_card(manifest: Manifest, targets: int) -> str:
    """It holds nothing from the screens and no local path, since a card gets published."""
    on_hub = manifest.base_revision is not None
    base = manifest.base_model if on_hub else Path(manifest.base_model).name
    acts = manifest.decisions > 0
    clicks = targets > 0 or not acts
    tags = ["gui-grounding"] * clicks + ["gui-agent"] * acts + ["lora"]
    header = {"library_name": "transformers", "pipeline_tag": "image-text-to-text", "tags": tags}
    kind = "A click and agent model" if clicks and acts else "An agent model" if acts else "A click model"
    skills = " ".join([_CLICKS] * clicks + [_ACTS] * acts)
    commands = "\n".join([_GROUND] * clicks + [_AGENT] * acts)
    confidence = "Its confidence is not calibrated: it only ranks answers."
    if manifest.calibration:
        confidence = f"Its confidence is calibrated on {manifest.calibration.targets:,} validation targets."
    seen = count_examples(targets, manifest.decisions)
    return f"""---
{yaml.safe_dump(header | ({"base_model": base} if on_hub else {}))}---

# {kind} tuned from `{base}`

{skills} Pointwright tuned it with LoRA for
{len(manifest.losses):,} steps, in which it saw {seen}. The licence of the base model applies.

```sh
{commands}
```

It expects Pointwright's `{manifest.dialect}` prompt, and screenshots of at most {manifest.max_pixels:,} pixels.
Another prompt or resize will move its clicks. It can miss, so check a click that cannot be undone.

## Validation

{manifest.verdict}{_rounds(manifest)}

{_scores(manifest)}
{confidence}

## Settings

```yaml
{yaml.safe_dump(manifest.training, sort_keys=False)}```

`manifest.json` has the hashes of the weights and the data, and the versions of the libraries.
"""


def _rounds(manifest: Manifest) -> str:
    if not manifest.rounds:
        return ""
    how = "click reward" if manifest.rounds.settings["objective"] == "reward" else "their right answers"
    return f"\nSteps after {len(manifest.plain_losses):,} were on mined targets, with {how}. {manifest.rounds.ending}"


def _scores(manifest: Manifest) -> str:
    acts = any(each.decisions for each in manifest.validation)
    rows = "".join(
        f"| {each.step:,} | {each.accuracy:.1%} | {each.targets:,} |{f' {each.decisions:,} |' * acts}\n"
        for each in manifest.validation
    )
    note = (
        "\nAn agent step is right if, after the recorded reason, the recorded action has a probability over one half.\n"
        "That is not the share of tasks that the agent finishes.\n"
    )
    header = f"| Step | Accuracy | Targets |{' Agent steps |' * acts}\n|--:|--:|--:|{'--:|' * acts}\n"
    return rows and header + rows + note * acts
