"""Reading and driving a user interface. The names load on first use, since harvesting needs none of them."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pointwright.agent.browser import Browser
    from pointwright.agent.desktop import Desktop
    from pointwright.agent.hooks import Hooks
    from pointwright.agent.loop import Agent
    from pointwright.agent.outcome import Refusal
    from pointwright.agent.person import AtTerminal
    from pointwright.agent.planners import RemotePlanner
    from pointwright.agent.secrets import Secret

__all__ = ["Agent", "AtTerminal", "Browser", "Desktop", "Hooks", "Refusal", "RemotePlanner", "Secret"]
_MODULES = dict(
    zip(__all__, ["loop", "person", "browser", "desktop", "hooks", "outcome", "planners", "secrets"], strict=True)
)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(name)
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
