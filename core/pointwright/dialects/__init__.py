"""The dialects of the supported model families."""

from pointwright.dialects.base import Dialect
from pointwright.dialects.computer_use import ComputerUse
from pointwright.dialects.qwen3_vl import Qwen3VL
from pointwright.dialects.qwen25_vl import Qwen25VL
from pointwright.dialects.smolvlm import SmolVLM
from pointwright.dialects.smolvlm_tiles import SmolVLMTiles

# A family's first dialect is its default.
DIALECTS: tuple[type[Dialect], ...] = (Qwen3VL, ComputerUse, Qwen25VL, SmolVLM, SmolVLMTiles)

__all__ = ["DIALECTS", "ComputerUse", "Dialect", "Qwen3VL", "Qwen25VL", "SmolVLM", "SmolVLMTiles"]
