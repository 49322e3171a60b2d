"""Checking captions against their pictures, for a checkpoint that was trained on text.

Shown a subject that was rare in training, such as a flower, its captioners fall back on a frequent
sentence, and most of those are about a man or a woman. How well each word matches the picture, its evidence,
reveals that and tells what the subject is.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import compress

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from densecap_hf.decoding import Caption
from densecap_hf.models.people import People
from densecap_hf.tokenization import PAD

_CLEAR_EVIDENCE = 0.2
_UNGROUNDED_SHARE = 0.3
_MATCH_SLACK = 0.03
_PLAIN_WORDS = 4
_STEP = 1 / 160
"""Word vectors are kept in 8 bits, as in 16 they would be a fifth of the checkpoint."""


class Grounding(nn.Module):
    word_vectors: Tensor
    """Each word's direction among the features."""
    plain_captions: Tensor
    """For a word that names a thing, a padded caption such as "a flower is shown"."""

    def __init__(self, vocab_size: int, feature_dim: int) -> None:
        super().__init__()
        self.register_buffer("word_vectors", torch.zeros(vocab_size, feature_dim, dtype=torch.int8))
        self.register_buffer("plain_captions", torch.full((vocab_size, _PLAIN_WORDS), PAD))
        self.people = People(vocab_size, feature_dim)

    @classmethod
    def of(cls, vectors: Tensor, plain: dict[int, list[int]], people: People) -> Grounding:
        grounding = cls(*vectors.shape)
        grounding.word_vectors.copy_((vectors / _STEP).round().clamp(-127, 127))
        for word, caption in plain.items():
            grounding.plain_captions[word, : len(caption)] = torch.tensor(caption)
        grounding.people = people
        return grounding

    def visible(self, words: list[int]) -> set[int]:
        """Those that say something of a picture, as "dog" does and "the" doesn't."""
        return set(compress(words, self.word_vectors[words].any(dim=1).tolist()))

    def match(self, words: list[int], picture: Tensor) -> float:
        """The cosine between a caption and a `(feature_dim,)` picture."""
        meaning = self.word_vectors[sorted(set(words))].sum(dim=0)
        return float(F.cosine_similarity(meaning.float(), picture.float(), dim=0))

    def rivals(self, caption: Caption, picture: Tensor) -> list[Caption]:
        """The caption's runners-up that match the picture about as well."""
        least = self.match(caption.words, picture) - _MATCH_SLACK
        return [other for other in caption.runners_up if self.match(other.words, picture) >= least]

    def forward(
        self,
        pictures: Tensor,
        captions: Sequence[Caption],
        never: Sequence[int],
        scored: Callable[[int, list[int]], Caption],
    ) -> list[Caption]:
        """The captions, with those replaced that name nothing in the picture, or somebody who is not in it.

        Args:
            pictures: `(events, feature_dim)`.
            never: Words that no caption may hold.
            scored: Makes an event's caption of the words that it is given.
        """
        pictures = F.normalize(pictures.float(), dim=-1)
        evidence = _STEP * F.linear(pictures, self.word_vectors.float())
        evidence[:, list(never)] = 0
        strengths, subjects = (evidence * (self.plain_captions[:, 0] != PAD)).max(dim=1)
        nobody = self.people.absent(pictures)
        checked = []
        for event, (caption, strength) in enumerate(zip(captions, strengths, strict=True)):
            words = self.plain_captions[subjects[event]]
            plain = words[words != PAD].tolist() if strength > _CLEAR_EVIDENCE else []
            if plain and evidence[event, caption.words].max() < _UNGROUNDED_SHARE * strength:
                caption = scored(event, plain)
            elif nobody[event]:
                caption = self._without_people(caption, pictures[event], plain) or scored(event, plain)
            checked.append(caption)
        return checked

    def _without_people(self, caption: Caption, picture: Tensor, plain: list[int]) -> Caption | None:
        """For a picture with nobody in it, the caption or a runner-up; `None` if `plain` matches better."""
        others = [other for other in caption.runners_up if not self.people.claimed(other.words)]
        caption = replace(caption, runners_up=others)
        if not self.people.claimed(caption.words):
            return caption
        best = max(
            self.rivals(caption, picture), key=lambda one: self.match(one.words, picture), default=None
        )
        if plain and (not best or self.match(plain, picture) > self.match(best.words, picture)):
            return None
        return replace(best, runners_up=[other for other in others if other is not best]) if best else caption
