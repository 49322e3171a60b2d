"""What a story does when an event's caption says no more than the one before it."""

from collections.abc import Sequence

from torch import Tensor
from torch.nn import functional as F

from densecap_hf.decoding import Caption
from densecap_hf.models.grounding import Grounding

_SAME_SCENE = 0.95
_SHARED_WORDS = 0.7
_MATCH_WEIGHT = 2.0


def tell_apart(captions: Sequence[Caption], pictures: Tensor, grounding: Grounding) -> list[Caption]:
    """The captions of events in time order, with those that repeat their neighbour reconsidered.

    If the scene is the same, the neighbour's caption is taken, so that the two will be joined. If it has
    changed, a runner-up is taken that says something else and matches the picture about as well.
    """

    def repeats(one: Caption, other: Caption) -> bool:
        ours, theirs = grounding.visible(one.words), grounding.visible(other.words)
        return len(ours & theirs) > _SHARED_WORDS * min(len(ours), len(theirs))

    told = list(captions[:1])
    for caption, picture, before in zip(captions[1:], pictures[1:], pictures, strict=False):
        if not repeats(caption, told[-1]):
            told.append(caption)
        elif F.cosine_similarity(picture, before, dim=0) > _SAME_SCENE:
            told.append(told[-1])
        else:
            others = [other for other in grounding.rivals(caption, picture) if not repeats(other, told[-1])]
            merits = [other.score + _MATCH_WEIGHT * grounding.match(other.words, picture) for other in others]
            told.append(others[merits.index(max(merits))] if others else caption)
    return told
