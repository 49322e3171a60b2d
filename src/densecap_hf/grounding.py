"""A second try for a caption that names nothing in the picture.

Shown a subject that was rare in training, such as a flower, the captioners fall back on a frequent
sentence. A checkpoint trained from text also knows how well each word matches the picture, its evidence,
which both reveals that and steers the search to the subject.
"""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from densecap_hf.decoding import Caption, Decoder

# Chosen on real clips that no result is reported on, to mend the plain failures and cost nothing elsewhere.
_UNGROUNDED_SHARE = 0.2
_MIN_GAIN = 0.05
_PULL, _STRONG_PULL, _STRONG_EVIDENCE = 10.0, 40.0, 0.15
_SUBJECT_BONUS, _PULL_AFTER_SUBJECT = 3.0, 0.3


def reground(
    captions: Sequence[Caption], evidence: Tensor, search: Callable[[Tensor], list[Caption]]
) -> list[Caption]:
    """Replace the captions whose words have little of their event's `(events, vocab)` evidence.

    Args:
        search: Writes steered captions for the events whose indices it is given.
    """
    support = torch.stack([_support(caption, row) for caption, row in zip(captions, evidence, strict=True)])
    doubtful = (support < _UNGROUNDED_SHARE * evidence.amax(dim=1)).nonzero()[:, 0]
    mended = list(captions)
    for event, caption in zip(doubtful.tolist(), search(doubtful) if len(doubtful) else [], strict=True):
        if _support(caption, evidence[event]) > support[event] + _MIN_GAIN:
            mended[event] = caption
    return mended


def _support(caption: Caption, evidence: Tensor) -> Tensor:
    return evidence[caption.words].max()


class Steered:
    """A decoder drawn to the words that the picture supports, and less once it has named a subject."""

    def __init__(self, decoder: Decoder, evidence: Tensor) -> None:
        self.decoder, self.events, self.device = decoder, decoder.events, decoder.device
        self.bonus = _PULL * evidence + _STRONG_PULL * (evidence - _STRONG_EVIDENCE).relu()
        self.has_subject = torch.zeros(self.events, 1, dtype=torch.bool, device=self.device)

    def step(self, words: Tensor) -> Tensor:
        self.has_subject = self.has_subject | (self.bonus.gather(1, words) > _SUBJECT_BONUS)
        strength = torch.where(self.has_subject, _PULL_AFTER_SUBJECT, 1.0)
        return (self.decoder.step(words).log() + strength[..., None] * self.bonus[:, None]).softmax(dim=-1)

    def keep(self, events: Tensor, beams: Tensor) -> None:
        self.decoder.keep(events, beams)
        self.bonus, self.has_subject = self.bonus[events], self.has_subject[events[:, None], beams]
