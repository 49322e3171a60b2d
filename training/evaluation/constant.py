"""Searches for the one sentence that scores best on a whole set. It sees the answers, which favours it."""

import heapq
import math
from collections import Counter
from collections.abc import Sequence
from itertools import chain

from densecap_hf.metrics import CiderD, tokenize
from densecap_hf.metrics.ngrams import ngrams

SHORTLIST = 100
GENERIC = [
    "A man is talking.",
    "A man is talking about something.",
    "A man and a woman are talking.",
    "A person is playing a video game.",
    "A man is seen speaking to the camera.",
    "People are shown.",
    "The man continues.",
    "We see the ending title screen.",
]


def shortlist(sentences: Sequence[str], references: Sequence[Sequence[str]]) -> list[str]:
    """The most frequent sentences, the most promising ones and the generic ones; the best by CIDEr first."""
    words = tokenize(chain(sentences, GENERIC, *references))
    true = [[words[reference] for reference in group] for group in references]
    raw = {words[sentence]: sentence for sentence in chain(sentences, GENERIC)}
    frequent = [text for text, _ in Counter(map(words.__getitem__, sentences)).most_common(SHORTLIST)]
    candidates = sorted({*frequent, *_most_typical(list(raw), true), *map(words.__getitem__, GENERIC)})
    cider = CiderD(true)
    candidates.sort(key=lambda text: -cider.score([text] * len(true), true).sum())
    return [raw[text] for text in candidates]


def _most_typical(sentences: list[str], references: Sequence[Sequence[str]]) -> list[str]:
    """Ranks every sentence by an estimate of its CIDEr that takes one pass and not one a reference."""
    documents = Counter(gram for group in references for gram in set().union(*chain(*map(ngrams, group))))

    def vector(sentence: str) -> dict[str, float]:
        weights: dict[str, float] = {}
        for grams in ngrams(sentence):
            rarity = {gram: math.log(len(references) / documents.get(gram, 1)) for gram in grams}
            norm = math.hypot(*(rarity[gram] * count for gram, count in grams.items())) or 1
            weights |= {gram: value / norm for gram, value in rarity.items()}
        return weights

    total, lengths = Counter[str](), Counter[int]()
    for group in references:
        for reference in group:
            total.update(vector(reference))  # type: ignore[arg-type]
            lengths[len(reference.split())] += 1
    fit = [
        sum(n * math.exp(-((length - other) ** 2) / 72) for other, n in lengths.items())
        for length in range(100)
    ]

    def estimate(sentence: str) -> float:
        similarity = sum(weight * total.get(gram, 0) for gram, weight in vector(sentence).items())
        return similarity * fit[min(len(sentence.split()), len(fit) - 1)]

    return heapq.nlargest(SHORTLIST, sentences, key=estimate)
