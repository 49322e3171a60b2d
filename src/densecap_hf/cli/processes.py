"""The processes that `accelerate launch` started, or this one alone."""

import os
from datetime import timedelta

# The first process to finish waits for the last, and shares of videos can differ by hours.
PATIENCE = timedelta(days=30)


class Processes:
    def __init__(self, device: str | None) -> None:
        self.index, self.count, self.device = 0, 1, device
        if "LOCAL_RANK" in os.environ:
            import torch
            from accelerate import PartialState

            state = PartialState(cpu=device == "cpu" or not torch.cuda.is_available(), timeout=PATIENCE)
            self.index, self.count, self.device = state.process_index, state.num_processes, str(state.device)

    @property
    def is_main(self) -> bool:
        return self.index == 0

    def share[T](self, items: list[T]) -> list[T]:
        return items[self.index :: self.count]

    def merge[T](self, results: dict[str, T]) -> dict[str, T]:
        """Wait for every process, and return all their results."""
        if self.count == 1:
            return results
        from accelerate import PartialState
        from accelerate.utils import gather_object

        merged = dict(gather_object(list(results.items())))
        PartialState().destroy_process_group()
        return merged
