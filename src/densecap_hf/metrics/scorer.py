"""Scores raw text. Every figure is times 100, as papers print them."""

from collections.abc import Sequence
from itertools import chain
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from densecap_hf.annotations import parse_submission
from densecap_hf.errors import InputError
from densecap_hf.metrics.captions import CIDER_COLUMN, METEOR_COLUMNS, named_text_scores, word_tallies
from densecap_hf.metrics.challenge import Protocol, VideoMatch, as_corpus
from densecap_hf.metrics.cider import CiderD
from densecap_hf.metrics.meteor import Meteor
from densecap_hf.metrics.proposals import MAX_PROPOSALS, TIOUS, check_tious
from densecap_hf.metrics.ptb import tokenize
from densecap_hf.metrics.report import Report
from densecap_hf.metrics.soda import SodaReferences
from densecap_hf.metrics.true_segments import captions_of
from densecap_hf.metrics.videos import join, note


class Scorer:
    """Keeps METEOR loaded between calls, until the `with` block ends or `close` is called.

    A submission and each of `references` are a file's JSON, or what `densecap_hf.annotations` read from it.
    """

    def __init__(self) -> None:
        self.meteor = Meteor()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.meteor.close()

    def captions(self, hypotheses: Sequence[str], references: Sequence[Sequence[str]]) -> dict[str, float]:
        """BLEU, METEOR, ROUGE-L and CIDEr of one corpus; each hypothesis has a list of references."""
        return named_text_scores(self._tallies(hypotheses, references).sum(axis=0))

    def caption_report(
        self, hypotheses: Sequence[str], references: Sequence[Sequence[str]], videos: Sequence[str]
    ) -> Report:
        """As `captions`, given each one's video, which is what the breakdown and the bootstrap go by."""
        tallies = self._tallies(hypotheses, references)
        ids, rows = np.unique(videos, return_inverse=True)
        by_video = np.zeros((len(ids), tallies.shape[1]))
        np.add.at(by_video, rows, tallies)
        return Report(ids.tolist(), by_video, named_text_scores)

    def true_segments(self, submission: Any, references: Sequence[Any]) -> Report:
        """The true events as one corpus, each with the submission's caption for its span, or an empty one."""
        joined = join(parse_submission(submission), references)
        events = [
            (video.id, span, caption, sentence)
            for video in joined.videos
            for truth in video.truths
            for span, caption, sentence in zip(
                truth.spans, captions_of(truth, video.predictions), truth.sentences, strict=True
            )
        ]
        lacking = [
            f"{video} [{span[0]:g}, {span[1]:g}]" for video, span, caption, _ in events if caption is None
        ]
        if len(lacking) == len(events):
            raise InputError(
                "no prediction has a true event's span: caption them with `densecap caption --segments`"
            )
        ids, _, captions, sentences = zip(*events, strict=True)
        report = self.caption_report([c or "" for c in captions], [[sentence] for sentence in sentences], ids)
        report.facts.update(videos=joined.counts, segments={"scored": len(events), "missing": len(lacking)})
        report.notes.extend([*joined.notes, *note("true events with no caption, which score 0", lacking)])
        return report

    def events(
        self,
        submission: Any,
        references: Sequence[Any],
        protocol: int = 2018,
        tious: Sequence[float] = TIOUS,
        max_proposals: int = MAX_PROPOSALS,
        soda: SodaReferences = "mean",
    ) -> Report:
        """The challenge's metrics and SODA_c, for predicted events."""
        rules = Protocol(protocol, check_tious(tious), max_proposals, soda)
        joined = join(parse_submission(submission), references)
        said = (event["sentence"] for video in joined.videos for event in video.predictions)
        true = (sentence for video in joined.videos for truth in video.truths for sentence in truth.sentences)
        words = tokenize(chain(said, true))
        matches = [VideoMatch(video, words, rules) for video in joined.videos]

        def compare_words() -> None:
            for match in matches:
                match.compare_words()

        pairs = as_corpus([pair for match in matches for pair in match.pairs])
        counts = self.meteor.counts(*pairs, meanwhile=compare_words)
        parts = np.split(counts, np.cumsum([len(match.pairs) for match in matches])[:-1])
        tallies = np.array([match.tally(part) for match, part in zip(matches, parts, strict=True)])
        facts = {"protocol": protocol, "tious": list(rules.tious), "videos": joined.counts}
        capped = [video.id for video in joined.videos if len(video.predictions) > max_proposals]
        notes = joined.notes + note(
            f"videos scored on their first {max_proposals:,} predictions only", capped
        )
        return Report([video.id for video in joined.videos], tallies, rules.summarise, facts, notes)

    def _tallies(self, hypotheses: Sequence[str], references: Sequence[Sequence[str]]) -> NDArray[np.float64]:
        if len(hypotheses) != len(references) or len(hypotheses) == 0:
            raise InputError(f"{len(hypotheses)} captions and {len(references)} lists of references")
        if any(isinstance(group, str) or len(group) == 0 for group in references):
            raise InputError("each caption needs a list of one or more references")
        words = tokenize(chain(hypotheses, *references))
        said = [words[hypothesis] for hypothesis in hypotheses]
        true = [[words[reference] for reference in group] for group in references]
        tallies = word_tallies(said, true)
        tallies[:, METEOR_COLUMNS] = self.meteor.counts(said, true)
        tallies[:, CIDER_COLUMN] = CiderD(true).score(said, true)
        return tallies
