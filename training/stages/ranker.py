"""The ranker learns to tell candidates that fit a true event from those that fit none."""

import numpy as np

from densecap_hf.events import tiou
from densecap_hf.models import DenseCaptionModel
from densecap_hf.proposals import NEGATIVE_TIOU, POSITIVE_TIOU, sliding_windows
from densecap_hf.segments import VideoFeatures
from training.corpus import Example
from training.stages.stage import Batch, Labels, Loss, Stage

_NEGATIVES_A_POSITIVE = 2


class RankerStage(Stage):
    def __init__(self, model: DenseCaptionModel) -> None:
        super().__init__(model, model.ranker.parameters())

    def label(self, example: Example, random: np.random.Generator) -> Labels:
        config = self.model.config
        windows = sliding_windows(len(example.features), config.window_proportions)
        edges = VideoFeatures.on_grid(example.features, example.duration, config.segment_seconds).edges
        fit = tiou(edges[windows], example.spans).max(axis=1)
        # The true ranges count too, since a story and given segments ask about spans off the window grid.
        positives = np.concatenate([windows[fit > POSITIVE_TIOU], self.ranges(example)])
        negatives = random.permutation(windows[fit < NEGATIVE_TIOU])[: _NEGATIVES_A_POSITIVE * len(positives)]
        labels = np.repeat(np.array([1, 0], dtype=np.float32), [len(positives), len(negatives)])
        return {"ranges": np.concatenate([positives, negatives]), "labels": labels}

    def forward(self, batch: Batch) -> Loss:
        labels = batch["labels"]
        output = self.model.ranker(*self.read(batch), labels=labels)
        right = ((output.scores > self.model.config.proposal_threshold) == labels).sum()
        return Loss(output.loss * len(labels), len(labels), {"accuracy": float(right)})
