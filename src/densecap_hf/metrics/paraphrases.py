"""METEOR's table of five million paraphrases, and the part of it that given sentences can use."""

import gzip
import io
from collections.abc import Iterable
from itertools import pairwise
from pathlib import Path

from densecap_hf.metrics.java import installed


def full_table() -> Path:
    return installed("pycocoevalcap.meteor", "data/paraphrase-en.gz")


def write_usable_table(sentences: Iterable[str], path: Path) -> None:
    """Leave out phrases that occur in no sentence. The rest keep their order, which breaks ties."""
    vocabulary, neighbours = set[bytes](), set[tuple[bytes, bytes]]()
    for sentence in sentences:
        words = sentence.lower().encode(errors="replace").split()
        vocabulary.update(words)
        neighbours.update(pairwise(words))

    def may_occur(phrase: bytes) -> bool:
        words = phrase.split()
        return vocabulary.issuperset(words) and neighbours.issuperset(pairwise(words))

    kept, previous, usable = [], b"", False
    # GzipFile's own readline is several times slower than a BufferedReader's.
    with io.BufferedReader(gzip.GzipFile(full_table()), 2**20) as lines:
        for probability, phrase, paraphrase in zip(lines, lines, lines, strict=True):
            if phrase != previous:
                previous, usable = phrase, may_occur(phrase)
            if usable and may_occur(paraphrase):
                kept.append(probability + phrase + paraphrase)
    path.write_bytes(gzip.compress(b"".join(kept), compresslevel=1))
