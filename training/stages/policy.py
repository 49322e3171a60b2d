"""The distribution that self-critical training draws captions from, and scores them by.

The two must be the same. Most samples earn less than the greedy caption, so scoring an end that the rules
forced as if it had been chosen teaches the model not to end.
"""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from densecap_hf.decoding import Decoder, Rules, greedy_and_samples
from densecap_hf.tokenization import BOS, PAD


@dataclass(frozen=True)
class Policy:
    """A temperature below 1 keeps samples near the greedy caption, whose reward is their baseline."""

    rules: Rules
    temperature: float

    def draw(self, decoder: Decoder, draws: Tensor) -> Tensor:
        """As `greedy_and_samples`."""
        return greedy_and_samples(_Tempered(decoder, self.temperature), self.rules, draws)

    def log_probabilities(self, decoder: Decoder, captions: Tensor) -> Tensor:
        """Of drawing each of the `(events, words)` padded captions, one for each of the decoder's events."""
        history, totals = (
            F.pad(captions, (1, 0), value=BOS),
            torch.zeros(len(captions), device=decoder.device),
        )
        active = torch.arange(len(captions), device=decoder.device)
        for place in range(int((captions != PAD).sum(dim=1).max())):
            rows = (captions[active, place] != PAD).nonzero()
            active = active[rows[:, 0]]
            decoder.keep(rows[:, 0], torch.zeros_like(rows))
            logits = _logits(decoder.step(history[active, place, None])[:, 0], self.temperature)
            logits.masked_fill_(
                self.rules.forbidden(history[active, : place + 1], logits.shape[-1]), -torch.inf
            )
            losses = F.cross_entropy(logits, captions[active, place], reduction="none")
            totals = totals.index_add(0, active, -losses)
        return totals


def _logits(probabilities: Tensor, temperature: float) -> Tensor:
    return probabilities.clamp(min=1e-30).log() / temperature


class _Tempered:
    def __init__(self, decoder: Decoder, temperature: float) -> None:
        self.decoder, self.temperature = decoder, temperature
        self.events, self.device = decoder.events, decoder.device

    def step(self, words: Tensor) -> Tensor:
        return _logits(self.decoder.step(words), self.temperature).softmax(dim=-1)

    def keep(self, events: Tensor, beams: Tensor) -> None:
        self.decoder.keep(events, beams)
