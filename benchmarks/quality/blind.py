"""Searches for the best story that never sees the video. It sees the answers, which favours it."""

from collections.abc import Sequence

import numpy as np

from benchmarks.quality.sets import Item
from benchmarks.quality.timelines import PARTS
from densecap_hf.events import tiou
from densecap_hf.metrics import Meteor, tokenize
from densecap_hf.metrics.challenge import as_corpus
from densecap_hf.metrics.soda import best_ordered_matching
from training.evaluation.predictions import even_splits


def best_blind_story(candidates: Sequence[str], items: Sequence[Item], meteor: Meteor) -> tuple[int, str]:
    """The number of even parts, and the sentence for all of them, with the best SODA_c."""
    words = tokenize([*candidates, *(group[0] for item in items for group in item.references)])
    totals = np.zeros((len(candidates), len(PARTS)))
    for item in items:
        spans, groups = zip(
            *sorted(zip(item.spans, item.references, strict=True), key=lambda event: event[0][0]), strict=True
        )
        pairs = [(words[group[0]], words[candidate]) for candidate in candidates for group in groups]
        scores = meteor.score(*as_corpus(pairs)).reshape(len(candidates), len(spans), 1)
        for column, parts in enumerate(PARTS):
            gains = scores * tiou(spans, even_splits(item.duration, parts))
            totals[:, column] += np.array(list(map(best_ordered_matching, gains))) / (len(spans) + parts)
    row, column = divmod(int(totals.argmax()), len(PARTS))
    return PARTS[column], candidates[row]
