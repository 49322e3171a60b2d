"""Self-critical sequence training: samples that beat the greedy caption's reward become likelier."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn
from transformers import PreTrainedTokenizerBase

from densecap_hf.metrics import CiderD, Meteor
from densecap_hf.models import DenseCaptionModel
from densecap_hf.tokenization import EOS, PAD, SPECIAL_TOKENS
from training.corpus import Example, Record
from training.recipe import SelfCriticalSchedule
from training.stages.captioning import CaptionerStage, draw
from training.stages.policy import Policy
from training.stages.stage import Batch, Labels, Loss


class Reward:
    """CIDEr, with the training set's document frequencies, plus METEOR, each with its weight."""

    def __init__(self, records: Sequence[Record], meteor: Meteor, settings: SelfCriticalSchedule) -> None:
        self.cider = CiderD(_ended(event) for record in records for event in record.references)
        self.meteor, self.settings = meteor, settings

    def __call__(self, captions: Sequence[str], references: Sequence[list[str]]) -> NDArray[np.float64]:
        rewards = self.settings.cider_weight * self.cider.score(
            _ended(captions), list(map(_ended, references))
        )
        if weight := self.settings.meteor_weight:
            few = [event[: self.settings.meteor_references] for event in references]
            rewards += weight * self.meteor.score(captions, few)
        return rewards


def _ended(sentences: Sequence[str]) -> list[str]:
    # With the end as a word, CIDEr pays for ending where references do. Without, it pays for "... in a".
    return [f"{sentence} {SPECIAL_TOKENS[EOS]}" for sentence in sentences]


class SelfCriticalStage(CaptionerStage):
    training_figures = ("reward",)

    def __init__(
        self, model: DenseCaptionModel, tokenizer: PreTrainedTokenizerBase, name: str, reward: Reward
    ) -> None:
        super().__init__(model, tokenizer, name, references=1)
        self.reward, self.settings = reward, reward.settings
        self.policy = Policy(model.rules(tokenizer), self.settings.temperature)
        self.words = sorted(self.vocabulary, key=self.vocabulary.__getitem__)

    def train(self, mode: bool = True) -> SelfCriticalStage:
        """Without dropout, so that samples are scored by the very model that drew them."""
        super().train(mode)
        for module in self.modules():
            if isinstance(module, nn.Dropout):
                module.eval()
        return self

    def merit(self, figures: dict[str, float]) -> float:
        return figures["reward"]

    def label(self, example: Example, random: np.random.Generator) -> Labels:
        shape = len(example.spans), self.settings.samples, self.policy.rules.max_words + 1
        return super().label(example, random) | {
            "references": [draw(event, len(event), random) for event in example.references],
            "draws": random.random(shape, dtype=np.float32),
        }

    def forward(self, batch: Batch) -> Loss:
        captioner, inputs = self.model.captioners[self.name], self.read(batch)
        draws = batch["draws"] if self.training else batch["draws"][:, :0]
        with torch.no_grad():
            captions = self.policy.draw(captioner.decoder(*inputs), draws)
        events, each, _ = captions.shape
        texts = [
            " ".join(self.words[word] for word in caption if word not in (PAD, EOS))
            for caption in captions.flatten(0, 1).tolist()
        ]
        rewards = self.reward(texts, [event for event in batch["references"] for _ in range(each)])
        greedy, sampled = draws.new_tensor(rewards).view(events, each).split([1, each - 1], dim=1)

        # A reference's cross-entropy keeps the sentences fluent.
        fluency = captioner(*inputs, labels=batch["words"]).log_probabilities.sum()
        total = -self.settings.cross_entropy_weight * fluency
        if self.training:
            *video, spans = inputs
            decoder = captioner.decoder(*video, spans.repeat_interleave(each - 1, dim=0))
            chances = self.policy.log_probabilities(decoder, captions[:, 1:].flatten(0, 1)).view(events, -1)
            total = total - ((sampled - greedy) * chances).mean(dim=1).sum()
        return Loss(total, events, {"reward": float(greedy.sum())})
