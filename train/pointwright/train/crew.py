"""The processes that train together: this one alone, or all that `accelerate launch` started."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta

import torch
from accelerate import PartialState
from accelerate.utils import broadcast_object_list, gather_object, reduce
from torch import Tensor

from pointwright.progress import fall_silent
from pointwright.vlm.device import pick_device

_PATIENCE = timedelta(days=1)  # The others wait while the first process makes the data.
LAUNCHER_KEYS = ("RANK", "LOCAL_RANK", "WORLD_SIZE", "LOCAL_WORLD_SIZE", "MASTER_", "TORCHELASTIC_")


@dataclass(frozen=True)
class Crew:
    rank: int = 0
    size: int = 1

    @property
    def leads(self) -> bool:
        return self.rank == 0

    def summed(self, tensor: Tensor) -> Tensor:
        total: Tensor = reduce(tensor, "sum") if self.size > 1 else tensor
        return total

    def leaders[Value](self, value: Value) -> Value:
        """The first process's `value`, in every process."""
        shared: Value = broadcast_object_list([value])[0] if self.size > 1 else value
        return shared

    def gathered[Value](self, values: list[Value]) -> list[Value]:
        everyones: list[Value] = gather_object(values) if self.size > 1 else values
        return everyones

    def set_patience(self, *, long: bool) -> None:
        """Between steps, a long silence means that a machine is gone."""
        if self.size > 1:
            torch.distributed.set_timeout(_PATIENCE if long else timedelta(minutes=30))


ALONE = Crew()


@contextmanager
def join_crew() -> Iterator[Crew]:
    if "LOCAL_RANK" not in os.environ:
        yield ALONE
        return
    state = PartialState(cpu=pick_device().type == "cpu", timeout=_PATIENCE)
    crew = Crew(state.process_index, state.num_processes)
    if not crew.leads:
        fall_silent()
    yield crew
    torch.distributed.destroy_process_group()
    # vLLM may start next, and must not take itself for one of this group.
    for key in [key for key in os.environ if key.startswith(LAUNCHER_KEYS)]:
        del os.environ[key]
