"""A plain caption in place of one that names nothing in the picture.

Shown a subject that was rare in training, such as a flower, the captioners fall back on a frequent
sentence. A checkpoint trained from text also knows how well each word matches the picture, its evidence,
which reveals that and tells what the subject is.
"""

from collections.abc import Mapping, Sequence
from itertools import compress

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from densecap_hf.tokenization import PAD

_CLEAR_EVIDENCE = 0.2
_UNGROUNDED_SHARE = 0.3
_PLAIN_WORDS = 4
_STEP = 1 / 160
"""The vectors are kept in 8 bits, which saves an eighth of the checkpoint and moves evidence by 0.002."""


class Grounding(nn.Module):
    """For each word, its direction among the features and, if it names a thing, a padded plain caption."""

    word_vectors: Tensor
    plain_captions: Tensor

    def __init__(self, vocab_size: int, feature_dim: int) -> None:
        super().__init__()
        self.register_buffer("word_vectors", torch.zeros(vocab_size, feature_dim, dtype=torch.int8))
        self.register_buffer("plain_captions", torch.full((vocab_size, _PLAIN_WORDS), PAD))

    @classmethod
    def of(cls, vectors: Tensor, plain_captions: Mapping[int, Sequence[int]]) -> "Grounding":
        grounding = cls(*vectors.shape)
        grounding.word_vectors.copy_((vectors / _STEP).round().clamp(-127, 127))
        for word, caption in plain_captions.items():
            grounding.plain_captions[word, : len(caption)] = torch.tensor(caption)
        return grounding

    def visible(self, words: list[int]) -> set[int]:
        """Those that say something of a picture, as "dog" does and "the" doesn't."""
        return set(compress(words, self.word_vectors[words].any(dim=1).tolist()))

    def match(self, words: list[int], picture: Tensor) -> float:
        """The cosine between a caption and a `(feature_dim,)` picture."""
        meaning = self.word_vectors[sorted(set(words))].sum(dim=0)
        return float(F.cosine_similarity(meaning.float(), picture.float(), dim=0))

    def forward(
        self, pictures: Tensor, captions: Sequence[list[int]], never: Sequence[int]
    ) -> dict[int, list[int]]:
        """By event, plain captions for those that clearly show a thing of which their captions say nothing.

        Args:
            pictures: `(events, feature_dim)`.
            never: Words that no caption may hold.
        """
        evidence = _STEP * F.linear(F.normalize(pictures.float(), dim=-1), self.word_vectors.float())
        evidence[:, list(never)] = 0
        best, subjects = (evidence * (self.plain_captions[:, 0] != PAD)).max(dim=1)
        support = torch.stack([row[words].max() for words, row in zip(captions, evidence, strict=True)])
        ungrounded = (best > _CLEAR_EVIDENCE) & (support < _UNGROUNDED_SHARE * best)
        return {
            event: [word for word in self.plain_captions[subjects[event]].tolist() if word != PAD]
            for event in ungrounded.nonzero()[:, 0].tolist()
        }
