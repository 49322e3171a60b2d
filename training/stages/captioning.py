"""A captioner learns the references, word by word, with cross-entropy."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from transformers import PreTrainedTokenizerBase

from densecap_hf.models import DenseCaptionModel
from densecap_hf.tokenization import EOS, PAD, UNK
from training.corpus import Example
from training.stages.stage import Batch, Labels, Loss, Stage


class CaptionerStage(Stage):
    """Each time that an event is read, up to `references` of its references are drawn."""

    def __init__(
        self, model: DenseCaptionModel, tokenizer: PreTrainedTokenizerBase, name: str, references: int
    ) -> None:
        weights = model.captioners[name].named_parameters()
        super().__init__(model, (weight for key, weight in weights if not key.startswith("topic_predictor")))
        self.name, self.references, self.vocabulary = name, references, tokenizer.get_vocab()

    def label(self, example: Example, random: np.random.Generator) -> Labels:
        drawn = [draw(event, self.references, random) for event in example.references]
        return {
            "ranges": self.ranges(example),
            "words": np.stack([self._ids(text) for event in drawn for text in event]),
            "captions": np.array([len(event) for event in drawn]),
        }

    def _ids(self, text: str) -> NDArray[np.int64]:
        """A caption cut short gets no end marker, which would teach the model to stop mid-sentence."""
        length = self.model.config.max_words + 1
        ids = [*(self.vocabulary.get(word, UNK) for word in text.split()), EOS]
        return np.array((ids + [PAD] * length)[:length], dtype=np.int64)

    def forward(self, batch: Batch) -> Loss:
        words, events = batch["words"], torch.repeat_interleave(batch["captions"])
        output = self.model.captioners[self.name](*self.read(batch), labels=words, label_events=events)
        return Loss(-output.log_probabilities.sum(), int((words != PAD).sum()))


def draw(references: Sequence[str], count: int, random: np.random.Generator) -> list[str]:
    return [references[index] for index in random.permutation(len(references))[:count].tolist()]
