"""What a picture says of who is in it, for a checkpoint that was trained on text.

Its captioners take a person's gender from the activity: a man lifts weights and a woman cooks. The backbone
sees better than that, wherever there is more to see than a pair of hands.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from densecap_hf.decoding import Decoder, Restricted

_NOBODY, _BARELY_SEEN = -0.07, -0.03
_CLEAR_GENDER = 0.08


class People(nn.Module):
    """Its methods take `(events, feature_dim)` pictures."""

    nouns: Tensor
    """Which words say who it is."""
    claims: Tensor
    """Which of them, such as "woman" but not "person", claim more than a pair of hands shows."""
    genders: Tensor
    """1 for a feminine noun or pronoun, and -1 for a masculine one."""
    presence: Tensor
    """The direction from pictures with nobody in them to those with somebody."""
    femininity: Tensor
    """The direction from pictures of men to those of women."""

    def __init__(self, vocab_size: int, feature_dim: int) -> None:
        super().__init__()
        self.register_buffer("nouns", torch.zeros(vocab_size, dtype=torch.bool))
        self.register_buffer("claims", torch.zeros(vocab_size, dtype=torch.bool))
        self.register_buffer("genders", torch.zeros(vocab_size, dtype=torch.int8))
        self.register_buffer("presence", torch.zeros(feature_dim))
        self.register_buffer("femininity", torch.zeros(feature_dim))

    def absent(self, pictures: Tensor) -> Tensor:
        return _along(pictures, self.presence) < _NOBODY

    def claimed(self, words: list[int]) -> bool:
        return bool(self.claims[words].any())

    def restrict(self, decoder: Decoder, pictures: Tensor) -> Decoder:
        """The decoder, kept from a gender that the picture contradicts, or shows too little to tell.

        Of nouns, only the first is held to that, as a picture of a woman may also show a man. Where nobody
        is in it at all, "a person" would be no better, and `Grounding` finds another caption.
        """
        support = _along(pictures, self.femininity)[:, None] * self.genders
        barely_seen = (_along(pictures, self.presence) < _BARELY_SEEN) & ~self.absent(pictures)
        contradicted, gendered = support < -_CLEAR_GENDER, self.genders != 0
        guessed = barely_seen[:, None] & gendered & (support < _CLEAR_GENDER)
        decoder = Restricted(decoder, self.nouns, contradicted | guessed, once=True)
        return Restricted(decoder, gendered & ~self.nouns, contradicted, once=False)


def _along(pictures: Tensor, direction: Tensor) -> Tensor:
    return F.normalize(pictures.float(), dim=-1) @ direction.float()
