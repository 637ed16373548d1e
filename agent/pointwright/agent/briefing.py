"""What a run starts with: the user's standing instructions, the notes of earlier runs, and the actions on offer."""

from pathlib import Path
from urllib.parse import quote

from pointwright.actions import ACTIONS
from pointwright.agent.memory import Notes
from pointwright.agent.menu import Menu
from pointwright.agent.sessions import state_folder
from pointwright.agent.settings import AgentSettings
from pointwright.agent.surface import Surface
from pointwright.agent.urls import origin_of
from pointwright.errors import PointwrightError
from pointwright.files import read_text
from pointwright.grounding import Grounder
from pointwright.progress import say

_LONGEST_INSTRUCTIONS = 50_000


def standing_instructions(settings: AgentSettings) -> str:
    path = settings.instructions or Path("AGENTS.md")
    if settings.instructions is None and not path.is_file():
        return ""
    text = "\n".join(read_text(path).splitlines()).strip()
    if len(text) > _LONGEST_INSTRUCTIONS:
        raise PointwrightError(
            f"{path} has over {_LONGEST_INSTRUCTIONS:,} characters. Name a shorter file as `instructions`."
        )
    say(f"Following {path}.")
    return text


def notes_for(settings: AgentSettings, url: str) -> Notes:
    """One site's notes never reach a run on another."""
    return Notes(settings.notes or state_folder() / "notes" / f"{quote(origin_of(url), safe='')[:200]}.md")


def menu_for(settings: AgentSettings, surface: Surface, grounder: Grounder | None) -> Menu:
    sees = settings.mode != "tree"
    left_out = [*["screenshot_region"] * (not sees), *["upload", "download"] * (not surface.has_folder)]
    # These reach no page, so no permission is asked for them.
    left_out += [rule.action for rule in settings.permissions.deny if rule.action in ("note", "screenshot_region")]
    return Menu(
        names=[name for name in ACTIONS if name not in left_out],
        refs=settings.mode != "screenshot" or settings.marks,
        points=sees and grounder is None,  # A planner's own numbers are a poor substitute.
        descriptions=sees and grounder is not None,
    )
