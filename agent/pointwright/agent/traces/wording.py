"""How a step is told to a person, on the page and in an animation."""

from pointwright.agent.steps import Step
from pointwright.agent.traces.flow import action_of
from pointwright.geometry import Box


def in_words(step: Step) -> str:
    action = action_of(step)
    if not action:
        return "A person takes over" if step.by == "person" else step.remark
    described = [action.get("element_desc"), action.get("to", {}).get("element_desc")]
    names = [each.name for each in step.targets] + [""] * 2
    first, second = (f"“{name}”" if name else words or "" for name, words in zip(names, described, strict=False))
    inside = f" in {first}" * bool(first)
    match action["action"]:
        case "type":
            return f"Type “{action['text']}”{inside}"
        case "select":
            return f"Select “{action['option']}”{inside}"
        case "press":
            return f"Press {action['key']}{inside}"
        case "scroll":
            return f"Scroll {action['direction']}{inside}"
        case "drag":
            return f"Drag {first}".strip() + f" to {second}" * bool(second)
        case "navigate":
            return f"Go {'to ' * (action['url'] not in ('back', 'forward', 'reload'))}{action['url']}"
        case "tab":
            return "Open a tab" if action["do"] == "new" else f"{action['do'].title()} tab {action.get('number', '')}"
        case "dialog":
            return f"{'Accept' if action['accept'] else 'Dismiss'} the dialog"
        case "screenshot_region":
            return "Look closer"
        case "note":
            return f"Note “{action['text']}”"
        case "tool":
            return f"Call {action['name']}"
        case "skill":
            return f"Read the skill “{action['name']}”"
        case name:
            return f"{name.capitalize()} {first}".strip()


def verdict_of(step: Step) -> tuple[str, str]:
    """A colour, and a few words."""
    outcome = step.outcome
    if outcome is None:
        return ("bad", "sent back") if step.confirmed is False else ("plain", "")
    if outcome.delivery == "unknown":
        return "unsure", "delivery unknown"
    if not outcome.ok:
        return "bad", outcome.code
    return ("unsure", "unconfirmed") if step.confirmed is False else ("good", "OK")


def region_of(step: Step) -> Box | None:
    return Box(*box) if (box := action_of(step).get("box")) else None
