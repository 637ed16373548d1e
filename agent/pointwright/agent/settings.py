"""How an agent works and what it may do. A task file holds these keys beside its goal."""

from pathlib import Path
from typing import Any

from pydantic import Field, PositiveFloat, PositiveInt

from pointwright.agent.hooks import Commands
from pointwright.agent.mcp.servers import ServerName, ToolServer
from pointwright.agent.memory import MemoryKind
from pointwright.agent.prompt import Mode
from pointwright.agent.rules import Rules
from pointwright.config import Settings
from pointwright.errors import PointwrightError

MAX_GOAL_LENGTH = 20_000


class AgentSettings(Settings):
    mode: Mode = "hybrid"
    marks: bool = False
    memory: MemoryKind = "log"
    plan: bool = False
    max_steps: PositiveInt = 50
    max_minutes: PositiveFloat = 30
    max_tokens: PositiveInt = 1_000_000
    prompt_characters: int = Field(default=16_000, ge=500)
    permissions: Rules = Rules()
    approvals: Path | None = None
    check: str | None = None
    commands: Commands = Commands()
    notes: Path | None = None  # Default: a file for the start origin, in the user's state folder.
    instructions: Path | None = None  # Default: AGENTS.md in the working folder, if there is one.
    skills: tuple[Path, ...] = ()
    mcp_servers: dict[ServerName, ToolServer] = {}  # noqa: RUF012

    def for_a_trace(self) -> dict[str, Any]:
        """A server's command and address may hold a key, so only its name is kept."""
        names = {"mcp_servers": list(self.mcp_servers)} if self.mcp_servers else {}
        return self.model_dump(mode="json", exclude_defaults=True, include=set(AgentSettings.model_fields)) | names


def check_goal(goal: str) -> None:
    if not goal.strip() or len(goal) > MAX_GOAL_LENGTH:
        raise PointwrightError(f"A goal takes 1 to {MAX_GOAL_LENGTH:,} characters. Say what the agent is to do.")
