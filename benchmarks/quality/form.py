"""Faults of form in captions. The rules are this benchmark's own, apart from those that guide decoding."""

import re
from collections.abc import Callable, Sequence
from itertools import pairwise

_NEVER_LAST = re.compile(
    r"\b(a|an|the|and|or|but|of|to|with|from|at|into|onto|for|by|while|as|that|then|is|are|his|their|its)\W*$",
    re.I,
)
_NEEDS_CONTEXT = re.compile(
    r"(he|she|they|it|his|her|their|then|after|next|finally)\b|(\w+ ){1,2}(then|continues?)\b", re.I
)


def _loops(caption: str) -> bool:
    """A word or pair of words twice running, or three words twice anywhere."""
    words = re.findall(r"[\w']+", caption.lower())
    triples = list(zip(words, words[1:], words[2:], strict=False))
    doubled = re.search(r" (\S+(?: \S+)?) \1 ", f" {' '.join(words)} ")
    return bool(doubled) or len(set(triples)) < len(triples)


_CHECKS: dict[str, Callable[[str], object]] = {
    "no capital": lambda caption: not re.match(r"[A-Z0-9]", caption),
    "no full stop": lambda caption: not caption.endswith("."),
    "unknown token": re.compile(r"[<\[]|\bunk\b", re.I).search,
    "loop": _loops,
    "broken ending": _NEVER_LAST.search,
}


def form_faults(videos: Sequence[Sequence[str]]) -> dict[str, float]:
    """Counts, from each video's captions in order."""
    captions = [caption for video in videos for caption in video]
    return {
        "captions": len(captions),
        "mean words": sum(len(caption.split()) for caption in captions) / len(captions),
        "distinct": len(set(captions)),
        **{name: sum(map(bool, map(check, captions))) for name, check in _CHECKS.items()},
        "pronoun opening": sum(bool(_NEEDS_CONTEXT.match(video[0])) for video in videos if video),
        "repeat in a row": sum(first == second for video in videos for first, second in pairwise(video)),
        "repeat in a video": sum(len(video) - len(set(video)) for video in videos),
    }
