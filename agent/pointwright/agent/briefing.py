"""What a run starts with: the user's standing instructions, earlier notes, its permissions and its actions."""

from collections.abc import Collection
from pathlib import Path
from urllib.parse import quote

from pointwright.actions import ACTIONS
from pointwright.agent.memory import Notes
from pointwright.agent.menu import Menu
from pointwright.agent.observation import Observation
from pointwright.agent.permissions import Permissions
from pointwright.agent.person import Person
from pointwright.agent.rules import Approvals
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
    if text:
        say(f"Following {path}.")
    return text


def notes_for(settings: AgentSettings, url: str) -> Notes:
    """One site's notes never reach a run on another."""
    return Notes(settings.notes or state_folder() / "notes" / f"{quote(origin_of(url), safe='')[:200]}.md")


def home_of(surface: Surface, seen: Observation) -> set[str]:
    """The origin that was opened, and the one that this led to."""
    return {origin_of(surface.start_url), origin_of(surface.secrets.restore(seen.url))}


def permissions_for(
    settings: AgentSettings, home: Collection[str], surface: Surface, seen: Observation, person: Person
) -> Permissions:
    return Permissions(settings.permissions, home, person, Approvals(settings.approvals), surface.secrets, seen.aliases)


def menu_for(settings: AgentSettings, surface: Surface, grounder: Grounder | None) -> Menu:
    sees = settings.mode != "tree"
    # These reach no page, so no permission is asked for them.
    own = {"note", *["screenshot_region"] * sees, *["skill"] * bool(settings.skills)}
    offered = {*surface.actions, "done"} | own - {rule.action for rule in settings.permissions.deny}
    return Menu(
        names=[name for name in ACTIONS if name in offered],
        refs=settings.mode != "screenshot" or settings.marks,
        points=sees and grounder is None,  # A planner's own numbers are a poor substitute.
        descriptions=sees and grounder is not None,
    )
