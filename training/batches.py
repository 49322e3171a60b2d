"""Which videos make up each step, and loading them ahead of it.

A step's videos and their randomness follow from the seed alone. So a resumed run repeats an unbroken one,
and any number of processes share the same global batch.
"""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from itertools import batched

import numpy as np
from accelerate import Accelerator

from training.corpus import Corpus
from training.stages.stage import Batch, Stage

_BATCHES_SORTED_TOGETHER = 8


@dataclass
class Batches:
    corpora: Sequence[Corpus]
    size: int
    seed: tuple[int, ...]

    @cached_property
    def videos(self) -> list[tuple[Corpus, int]]:
        return [(corpus, index) for corpus in self.corpora for index in range(len(corpus.records))]

    def __len__(self) -> int:
        """Steps in an epoch."""
        return -(-len(self.videos) // self.size)

    def plan(self, epoch: int) -> list[list[int]]:
        """An epoch's global batches, each of videos of like length, so that little of it is padding."""
        random = np.random.default_rng([*self.seed, epoch])
        seconds = [corpus.seconds(index) for corpus, index in self.videos]
        shuffled, batches = random.permutation(len(seconds)).tolist(), list[list[int]]()
        for group in batched(shuffled, self.size * _BATCHES_SORTED_TOGETHER, strict=False):
            batches += map(list, batched(sorted(group, key=seconds.__getitem__), self.size, strict=False))
        return [batches[index] for index in random.permutation(len(batches))]

    def load(self, stage: Stage, steps: range, accelerator: Accelerator, threads: int) -> Iterator[Batch]:
        """This process's share of each step. A share of no videos has one anyway, and a `weight` of 0."""

        def collate(epoch: int, videos: list[int]) -> Batch:
            share = videos[accelerator.process_index :: accelerator.num_processes]
            examples, labels = [], []
            for video in share or videos[:1]:
                (corpus, index), random = (
                    self.videos[video],
                    np.random.default_rng([*self.seed, epoch, 1 + video]),
                )
                examples.append(corpus.example(index, random))
                labels.append(stage.label(examples[-1], random))
            return stage.collate(examples, labels) | {"weight": float(bool(share))}

        pending: deque[Future[Batch]] = deque()
        with ThreadPoolExecutor(threads) as pool:
            for epoch, videos in self._scheduled(steps):
                pending.append(pool.submit(collate, epoch, videos))
                if len(pending) > threads:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()

    def _scheduled(self, steps: Iterable[int]) -> Iterator[tuple[int, list[int]]]:
        plan: list[list[int]] = []
        for step in steps:
            epoch, place = divmod(step, len(self))
            if place == 0 or not plan:
                plan = self.plan(epoch)
            yield epoch, plan[place]
