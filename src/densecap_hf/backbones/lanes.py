"""Running a batch on a CPU as two halves, each on half of torch's threads.

A team of threads moves at the pace of its slowest, and the others spin meanwhile. So with a decoder on one
of the cores, a single team gets next to nothing done.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import torch
from torch import Tensor


def in_two_lanes(function: Callable[[Tensor], Tensor], batch: Tensor) -> Tensor:
    threads = torch.get_num_threads()
    if batch.device.type != "cpu" or threads % 2 or len(batch) < 2:
        return function(batch)

    @torch.inference_mode()
    def lane(half: Tensor) -> Tensor:
        # A thread takes the shared count at its first use of torch, which has to come before its own.
        torch.get_num_threads()
        torch.set_num_threads(threads // 2)
        return function(half)

    try:
        with ThreadPoolExecutor(2) as pool:
            return torch.cat(list(pool.map(lane, batch.chunk(2))))
    finally:
        # The count is each thread's own, but the last one set is also what new threads start with.
        torch.set_num_threads(threads)
