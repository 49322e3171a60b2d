"""Raw captions to the words that the official evaluator compares, through Stanford's PTB tokeniser."""

import re
from collections.abc import Iterable
from reprlib import repr as brief

from densecap_hf.errors import InputError
from densecap_hf.metrics.java import JavaProcess, installed

MAX_CHARACTERS = 5000
"""The longest caption that is scored: METEOR's search grows with the cube of the length."""

_PUNCTUATION = frozenset(["''", "'", "``", "`", ".", "?", "!", ",", ":", "-", "--", "...", ";"])
_NOT_PRINTABLE_ASCII = re.compile(r"[^ -~]")


def tokenize(sentences: Iterable[str]) -> dict[str, str]:
    """Each distinct sentence, and its lower-case words joined by spaces."""
    distinct = list(dict.fromkeys(sentences))
    if len(longest := max(distinct, key=len, default="")) > MAX_CHARACTERS:
        raise InputError(f"the caption {brief(longest)} is past the limit of {MAX_CHARACTERS:,} characters")
    jar = installed("pycocoevalcap.tokenizer", "stanford-corenlp-3.4.1.jar")
    arguments = ["-cp", str(jar), "edu.stanford.nlp.process.PTBTokenizer", "-preserveLines", "-lowerCase"]
    # The tokeniser reads on into the next line to judge a final "T.". Giving every sentence the same
    # successor keeps its words from depending on the order of the batch.
    lines = [line for sentence in distinct for line in (_NOT_PRINTABLE_ASCII.sub(" ", sentence), "The end")]
    with JavaProcess("the tokeniser", arguments) as tokeniser:
        tokeniser.send(lines, last=True)
        answers = tokeniser.receive()[::2]
    return {
        sentence: " ".join(word for word in answer.rstrip().split(" ") if word not in _PUNCTUATION)
        for sentence, answer in zip(distinct, answers, strict=True)
    }
