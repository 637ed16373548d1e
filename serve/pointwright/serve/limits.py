"""How much the gateway takes on. Together these bound the memory that requests can hold."""

from dataclasses import dataclass

MIB = 2**20


@dataclass(frozen=True)
class Limits:
    running: int = 1  # Requests at the engine.
    waiting: int = 64  # Requests behind those. Their images are not decoded yet.
    running_pixels: int = 400_000_000  # Decoded, at four bytes each.
    body_bytes: int = 128 * MIB
    held_bytes: int = 1024 * MIB  # Of all bodies together.
    json_values: int = 30_000  # Validating many more would stall every other request.
    silence_seconds: float = 30  # In the middle of a body.
