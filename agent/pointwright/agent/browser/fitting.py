"""Refuses an action that its target cannot take, before anything is permitted or sent."""

from pointwright import actions
from pointwright.agent.browser.aiming import Pin
from pointwright.agent.folder import Folder
from pointwright.agent.outcome import Refusal
from pointwright.agent.secrets import PLACEHOLDER, Secrets


def check_fit(action: actions.Action, pin: Pin, secrets: Secrets, folder: Folder) -> None:
    if isinstance(action, actions.Hover | actions.Scroll):
        return
    name = secrets.hide(str(pin.control or "target"))
    if pin.disabled:
        raise Refusal("DISABLED", f"The {name} is disabled.")
    if isinstance(action, actions.Click) and pin.kind == "dropdown" and pin.control:
        options = secrets.hide(", ".join(f'"{option}"' for option in pin.control.options[:40]))
        raise Refusal("WRONG_ELEMENT", f"The {name} opens outside the page. Use `select` with one of {options}.")
    if isinstance(action, actions.Select) and pin.kind not in ("dropdown", "list"):
        raise Refusal("WRONG_ELEMENT", f"The {name} is no native list. Click it, then click the option.")
    if isinstance(action, actions.Type):
        secrets.fill(action.text, pin.origin)
        takes_bare_keys = pin.kind == "other" and not pin.control and not PLACEHOLDER.search(action.text)
        if pin.kind not in ("text", "picker") and not takes_bare_keys:
            raise Refusal("WRONG_ELEMENT", f"The {name} takes no text.")
    if isinstance(action, actions.Upload):
        folder.file(action.file)
    if isinstance(action, actions.Download):
        folder.require()
