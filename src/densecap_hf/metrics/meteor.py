"""METEOR 1.5: the real program aligns the sentences, and its formula is applied here to the counts."""

import re
import tempfile
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Self

import numpy as np
import psutil
from numpy.typing import NDArray

from densecap_hf.errors import ScorerError
from densecap_hf.metrics.java import JavaProcess, installed
from densecap_hf.metrics.paraphrases import full_table, write_usable_table

COUNTS = 23
BULK_ALIGNMENTS = 30_000
"""From here on it pays to cut the paraphrase table down and share the work among several processes."""
MAX_WORKERS = 4

_STAGE_WEIGHTS = np.array([1.0, 0.6, 0.8, 0.6])  # exact, stem, synonym, paraphrase
_ALREADY_NORMAL = re.compile(r"[a-z ]*")
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]")


def meteor_from_counts(counts: NDArray[np.float64]) -> NDArray[np.float64]:
    """Scores from `(..., 23)` counts: one sentence's, or the sum of a corpus's."""
    words, function_words, chunks = counts[..., 0:2], counts[..., 2:4], counts[..., 20]
    # (..., stage, content or function word, hypothesis or reference)
    matches = counts[..., 4:20].reshape(*counts.shape[:-1], 4, 2, 2)
    matched = np.einsum("...skr,s,k->...r", matches, _STAGE_WEIGHTS, [0.75, 0.25])
    with np.errstate(divide="ignore", invalid="ignore"):
        shares = matched / (0.75 * (words - function_words) + 0.25 * function_words)
        precision, recall = shares[..., 0], shares[..., 1]
        penalty = 0.6 * (chunks / counts[..., 21:23].mean(axis=-1)) ** 0.2
        return np.nan_to_num(precision * recall / (0.85 * precision + 0.15 * recall) * (1 - penalty))


def _nothing() -> None:
    pass


class Meteor:
    """Scores tokenised sentences. Java starts at the first call, and ends with the `with` block."""

    def __init__(self) -> None:
        self._processes: dict[str, JavaProcess] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        while self._processes:
            self._processes.popitem()[1].close()

    def score(self, hypotheses: Sequence[str], references: Sequence[Sequence[str]]) -> NDArray[np.float64]:
        """Each hypothesis's score, from 0 to 1, against the best of its references."""
        return meteor_from_counts(self.counts(hypotheses, references))

    def counts(
        self,
        hypotheses: Sequence[str],
        references: Sequence[Sequence[str]],
        meanwhile: Callable[[], object] = _nothing,
    ) -> NDArray[np.float64]:
        """`(hypotheses, 23)` counts, which add up over a corpus. `meanwhile` is called while Java works."""
        distinct: dict[tuple[str, ...], int] = {}
        rows = []
        for hypothesis, group in zip(hypotheses, references, strict=True):
            if isinstance(group, str) or len(group) == 0:
                raise ValueError("each hypothesis needs a list of one or more references")
            rows.append(distinct.setdefault((*dict.fromkeys(group), hypothesis), len(distinct)))
        if not rows:
            meanwhile()
            return np.zeros((0, COUNTS))
        normal = self._normalise(sentence for question in distinct for sentence in question)
        lines = [" ||| ".join(["SCORE", *map(normal.__getitem__, question)]) for question in distinct]
        if sum(len(question) - 1 for question in distinct) < BULK_ALIGNMENTS:
            answers = self._ask("METEOR", _aligner(full_table()), lines, meanwhile)
        else:
            answers = _align_in_bulk(lines, normal.values(), meanwhile)
        try:
            counts = np.loadtxt(answers).reshape(len(lines), COUNTS)
        except ValueError as error:
            raise ScorerError(f"METEOR's answer could not be read: {error}") from None
        # A sentence matched whole in one chunk is not fragmented at all.
        counts[(counts[:, :2] == counts[:, 21:]).all(axis=1) & (counts[:, 20] == 1), 20] = 0
        return counts[rows]

    def _normalise(self, sentences: Iterable[str]) -> dict[str, str]:
        """METEOR's `-norm` step, once a sentence and not once a pair. It also breaks up any `|||`."""
        normal = {sentence: sentence for sentence in sentences}
        if odd := [sentence for sentence in normal if not _ALREADY_NORMAL.fullmatch(sentence)]:
            arguments = ["-cp", _jar(), "edu.cmu.meteor.util.Normalizer", "en", "true"]
            lines = [_CONTROL.sub(" ", sentence).strip(" ") for sentence in odd]
            normal.update(zip(odd, self._ask("METEOR's normaliser", arguments, lines), strict=True))
        return normal

    def _ask(
        self, name: str, arguments: list[str], lines: list[str], meanwhile: Callable[[], object] = _nothing
    ) -> list[str]:
        process = self._processes.pop(name, None) or JavaProcess(name, arguments)
        try:
            process.send(lines)
            meanwhile()
            answers = process.receive()
        except BaseException:
            # Answers still on their way would be taken for the next question's.
            process.close()
            raise
        self._processes[name] = process
        return answers


def _jar() -> str:
    return str(installed("pycocoevalcap.meteor", "meteor-1.5.jar"))


def _aligner(table: Path) -> list[str]:
    return ["-jar", _jar(), "-", "-", "-stdio", "-l", "en", "-lower", "-a", str(table)]


def _align_in_bulk(lines: list[str], sentences: Iterable[str], meanwhile: Callable[[], object]) -> list[str]:
    with ExitStack() as stack:
        table = Path(stack.enter_context(tempfile.TemporaryDirectory())) / "paraphrases.gz"
        write_usable_table(sentences, table)
        count = min(psutil.cpu_count() or 1, MAX_WORKERS)
        workers = [stack.enter_context(JavaProcess("METEOR", _aligner(table))) for _ in range(count)]
        for first, worker in enumerate(workers):
            worker.send(lines[first::count])
        meanwhile()
        answers = [""] * len(lines)
        for first, worker in enumerate(workers):
            answers[first::count] = worker.receive()
        return answers
