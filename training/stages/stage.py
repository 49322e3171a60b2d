"""What the loop asks of a stage."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from densecap_hf.models import DenseCaptionModel
from densecap_hf.segments import to_segments
from training.corpus import Example

Batch = dict[str, Any]
Labels = dict[str, Any]
"""A video's `ranges` of segments, and whatever else its stage needs: arrays, or lists."""


@dataclass
class Loss:
    """Sums over `count` things, so that processes and batches add up exactly."""

    total: Tensor
    count: float
    figures: dict[str, float] = field(default_factory=dict)


class Stage(nn.Module):
    """Trains some of the model's weights. `forward` takes what `collate` gives, and returns a `Loss`."""

    training_figures: tuple[str, ...] = ()
    """The figures to measure on training videos too, before and after the stage."""

    def __init__(self, model: DenseCaptionModel, trained: Iterable[nn.Parameter]) -> None:
        super().__init__()
        self.model = model.requires_grad_(False)
        for parameter in trained:
            parameter.requires_grad_(True)

    def train(self, mode: bool = True) -> Stage:
        super().train(mode)
        # Later stages read the context as it will be when captioning.
        self.model.context.train(mode and self.model.context.projection.weight.requires_grad)
        return self

    def merit(self, figures: dict[str, float]) -> float:
        """What validation picks the best weights by."""
        return -figures["loss"]

    def label(self, example: Example, random: np.random.Generator) -> Labels:
        raise NotImplementedError

    def ranges(self, example: Example) -> NDArray[np.int64]:
        return to_segments(example.spans, len(example.features), self.model.config.segment_seconds)

    def collate(self, examples: Sequence[Example], labels: Sequence[Labels]) -> Batch:
        """`features`, `lengths` and `spans` as the models take them, and each other label joined up."""
        lengths = [len(example.features) for example in examples]
        features = np.zeros((len(examples), max(lengths), examples[0].features.shape[1]), dtype=np.float32)
        for row, example in zip(features, examples, strict=True):
            row[: len(example.features)] = example.features
        batch: Batch = {"features": torch.from_numpy(features), "lengths": torch.tensor(lengths)}
        for key, first in labels[0].items():
            parts = [each[key] for each in labels]
            is_list = isinstance(first, list)
            batch[key] = (
                [x for part in parts for x in part] if is_list else torch.from_numpy(np.concatenate(parts))
            )
        videos = torch.repeat_interleave(torch.tensor([len(each["ranges"]) for each in labels]))
        batch["spans"] = torch.column_stack([videos, batch.pop("ranges")])
        return batch

    def read(self, batch: Batch) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """The `features, lengths, context, spans` of a ranker or a captioner."""
        return *self.model.read(batch["features"], batch["lengths"]), batch["spans"]
