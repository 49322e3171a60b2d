"""The context encoder learns which concepts the captions over each segment hold."""

import numpy as np
import torch

from densecap_hf.models import DenseCaptionModel
from training.corpus import Example
from training.stages.stage import Batch, Labels, Loss, Stage


class ContextStage(Stage):
    def __init__(self, model: DenseCaptionModel) -> None:
        super().__init__(model, model.context.parameters())
        self.concepts = {word: index for index, word in enumerate(model.context.config.concepts)}

    def label(self, example: Example, random: np.random.Generator) -> Labels:
        """Where an event has several references, a concept's label is the share of them that hold it."""
        ranges = self.ranges(example)
        labels = np.zeros((len(example.features), len(self.concepts)), dtype=np.float32)
        for (start, end), references in zip(ranges, example.references, strict=True):
            found = [
                self.concepts[word] for text in references for word in self.concepts.keys() & text.split()
            ]
            shares = np.bincount(np.array(found, dtype=int), minlength=len(self.concepts)) / len(references)
            np.maximum(labels[start:end], shares.astype(np.float32), out=labels[start:end])
        return {"ranges": ranges, "concepts": labels}

    def forward(self, batch: Batch) -> Loss:
        lengths, concepts = batch["lengths"], batch["concepts"]
        labels = torch.nn.utils.rnn.pad_sequence(list(concepts.split(lengths.tolist())), batch_first=True)
        output = self.model.context(self.model.normalize(batch["features"]), lengths, labels)
        return Loss(output.loss * len(concepts), len(concepts))
