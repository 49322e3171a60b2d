"""A tokenised sentence's n-grams, which BLEU and CIDEr share."""

from collections import Counter
from functools import lru_cache

ORDERS = 4
CACHED_SENTENCES = 8192
"""Enough for one video's pairs or one training step's references, in about 50 MB."""


@lru_cache(CACHED_SENTENCES)
def ngrams(sentence: str) -> tuple[Counter[str], ...]:
    """Counts of single words, of pairs, and so on. Callers share the result and must not change it."""
    words = grams = sentence.split()
    counts = [Counter(words)]
    for order in range(1, ORDERS):
        grams = [f"{gram} {word}" for gram, word in zip(grams, words[order:], strict=False)]
        counts.append(Counter(grams))
    return tuple(counts)
