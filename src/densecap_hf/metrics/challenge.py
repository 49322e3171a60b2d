"""The ActivityNet challenge's protocol for captions of predicted events, with SODA_c beside it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, get_args

import numpy as np
from numpy.typing import NDArray

from densecap_hf.errors import InputError
from densecap_hf.events import tiou
from densecap_hf.metrics.captions import CIDER_COLUMN, METEOR_COLUMNS, TEXT_METRICS, text_scores, word_tallies
from densecap_hf.metrics.cider import CiderD
from densecap_hf.metrics.meteor import meteor_from_counts
from densecap_hf.metrics.proposals import precision_recall
from densecap_hf.metrics.soda import SodaReferences, story_matches
from densecap_hf.metrics.videos import Video

METRICS = (*TEXT_METRICS, "Precision", "Recall")
UNMATCHED_REFERENCE = {2018: "abc123!@#", 2021: "qzxvkwjqpzxkvq"}
"""The reference of a prediction that matches no event. The 2021 program draws a random word like this."""


@dataclass(frozen=True)
class Protocol:
    year: int
    tious: tuple[float, ...]
    max_proposals: int
    soda: SodaReferences

    def __post_init__(self) -> None:
        if self.year not in UNMATCHED_REFERENCE:
            raise InputError(f"the protocol is 2018 or 2021, not {self.year!r}")
        if self.soda not in get_args(SodaReferences):
            raise InputError(f"soda is one of {', '.join(get_args(SodaReferences))}, not {self.soda!r}")
        if self.max_proposals < 1:
            raise InputError(f"max_proposals must be above zero, not {self.max_proposals}")

    def summarise(self, totals: NDArray[np.float64]) -> dict[str, Any]:
        """The figures of a sum of `VideoMatch.tally` rows."""
        videos, by_threshold, by_story = np.split(totals, [1, 1 + len(self.tious) * (len(METRICS) + 2)])
        by_threshold = by_threshold.reshape(len(self.tious), -1)
        means = by_threshold[:, :-2] / videos
        stories = [
            {"precision": p / n, "recall": r / n, "f": f / n, "videos": round(n)} if n else None
            for n, p, r, f in by_story.reshape(-1, 4).tolist()
        ]
        scored = [story["f"] for story in stories if story]
        soda = {"SODA_c": sum(scored) / max(1, len(scored)), "soda": stories} if stories else {}
        return {
            **dict(zip(METRICS, means.mean(axis=0).tolist(), strict=True)),
            **soda,
            "per_tiou": {
                str(threshold): dict(zip(METRICS, row, strict=True))
                | {"pairs": round(pairs), "unmatched": round(unmatched)}
                for threshold, row, (pairs, unmatched) in zip(
                    self.tious, means.tolist(), by_threshold[:, -2:].tolist(), strict=True
                )
            },
        }


class VideoMatch:
    """Pairs up one video's sentences.

    METEOR aligns every video's `pairs` in one go, while `compare_words` runs; `tally` joins the two.
    """

    def __init__(self, video: Video, words: Mapping[str, str], protocol: Protocol) -> None:
        self._protocol = protocol
        predictions = video.predictions[: protocol.max_proposals]
        spans = [event["timestamp"] for event in predictions]
        self._precision_recall = precision_recall(spans, video.truths, protocol.tious)

        overlaps = tiou(spans, [span for truth in video.truths for span in truth.spans])
        matched = overlaps >= np.array(protocol.tious)[:, None, None]  # (thresholds, predictions, events)
        unmatched = ~matched.any(axis=2, keepdims=True)
        paired = np.concatenate([matched, unmatched], axis=2)
        rows, columns = np.nonzero(paired.any(axis=0))
        true = [words[sentence] for truth in video.truths for sentence in truth.sentences]
        true.append(UNMATCHED_REFERENCE[protocol.year])
        self._caption_pairs = [
            (words[predictions[row]["sentence"]], true[column])
            for row, column in zip(rows.tolist(), columns.tolist(), strict=True)
        ]
        self._members = paired[:, rows, columns]  # (thresholds, pairs)
        self._unmatched = unmatched.sum(axis=(1, 2))

        self._stories = story_matches(video, words, protocol.soda)
        self.pairs = self._caption_pairs + [pair for story in self._stories if story for pair in story.pairs]

    def compare_words(self) -> None:
        """All but METEOR. At each threshold, this video's pairs are a corpus of their own."""
        self._totals = self._members @ word_tallies(*as_corpus(self._caption_pairs))
        for total, members in zip(self._totals, self._members, strict=True):
            if members.any():
                hypotheses, references = as_corpus([self._caption_pairs[i] for i in np.flatnonzero(members)])
                total[CIDER_COLUMN] = CiderD(references).score(hypotheses, references).sum()

    def tally(self, meteor_counts: NDArray[np.float64]) -> NDArray[np.float64]:
        """A 1; by threshold, `METRICS` and two counts; by true story, a 1 and SODA_c's figures."""
        caption_counts, story_counts = np.split(meteor_counts, [len(self._caption_pairs)])
        self._totals[:, METEOR_COLUMNS] = self._members @ caption_counts
        by_threshold = [
            text_scores(self._totals),
            self._precision_recall,
            self._members.sum(axis=1),
            self._unmatched,
        ]
        return np.concatenate([[1], np.column_stack(by_threshold).ravel(), *self._soda(story_counts)])

    def _soda(self, meteor_counts: NDArray[np.float64]) -> list[Sequence[float]]:
        if not self._stories:
            return []
        ends = np.cumsum([len(story.pairs) if story else 0 for story in self._stories])
        parts = np.split(meteor_from_counts(meteor_counts), ends[:-1])
        rows: list[Sequence[float]] = [
            (1, *story.score(part)) if story else (0, 0, 0, 0)
            for story, part in zip(self._stories, parts, strict=True)
        ]
        return [max(rows, key=lambda row: (row[0], row[-1]))] if self._protocol.soda == "best" else rows


def as_corpus(pairs: Sequence[tuple[str, str]]) -> tuple[list[str], list[tuple[str]]]:
    """Hypotheses, and for each its one reference."""
    return [hypothesis for hypothesis, _ in pairs], [(reference,) for _, reference in pairs]
