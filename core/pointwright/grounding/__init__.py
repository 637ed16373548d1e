"""From a screenshot and a phrase to a pixel."""

from pointwright.grounding.base import MAX_INSTRUCTION_LENGTH, MAX_INSTRUCTIONS, Grounder, check_instructions
from pointwright.grounding.direct import EngineGrounder
from pointwright.grounding.served import GatewayGrounder

__all__ = [
    "MAX_INSTRUCTIONS",
    "MAX_INSTRUCTION_LENGTH",
    "EngineGrounder",
    "GatewayGrounder",
    "Grounder",
    "check_instructions",
]
