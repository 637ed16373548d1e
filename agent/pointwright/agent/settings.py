"""How an agent works and what it may do. A task file holds these keys beside its goal."""

from pathlib import Path

from pydantic import Field, PositiveFloat, PositiveInt

from pointwright.agent.hooks import Commands
from pointwright.agent.memory import MemoryKind
from pointwright.agent.prompt import Mode
from pointwright.agent.rules import Rules
from pointwright.config import Settings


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
