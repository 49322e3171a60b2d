"""ROUGE-L, as pycocoevalcap computes it."""

from collections.abc import Sequence

_BETA = 1.2


def rouge_l(hypothesis: str, references: Sequence[str]) -> float:
    """The F-measure of the best precision and the best recall, which may come from different references."""
    words = hypothesis.split(" ")
    places: dict[str, int] = {}
    for place, word in enumerate(words):
        places[word] = places.get(word, 0) | 1 << place
    precision = recall = 0.0
    for reference in references:
        true_words = reference.split(" ")
        # The longest common subsequence, a row of its table held as bits: a zero marks each step up.
        row = everywhere = (1 << len(words)) - 1
        for found in filter(None, map(places.get, true_words)):
            row = (row + (row & found)) | (row & ~found)
        common = len(words) - (row & everywhere).bit_count()
        precision, recall = max(precision, common / len(words)), max(recall, common / len(true_words))
    return precision and (1 + _BETA**2) * precision * recall / (recall + _BETA**2 * precision)
