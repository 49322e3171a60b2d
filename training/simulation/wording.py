"""Rewording a video's sentences so that each can be read without those before it."""

import re
from collections.abc import Collection, Iterator, Sequence

_LINKS = re.compile(
    r"^(and |but )?(then|next|after that|after|afterwards?|finally|lastly|also|now|eventually|later) "
    r"(?=(the|a|an|he|she|they|two|several) )|\bthen "
)
_SEEN = re.compile(r"(?:(?<=\bis )|(?<=\bare ))(?:seen|shown) (?=\w+ing\b)")
_NOUNS = {
    "he": ("man", "boy", "guy", "person", "gentleman", "chef", "athlete", "gymnast", "child", "kid", "baby"),
    "she": ("woman", "girl", "lady", "person", "chef", "athlete", "gymnast", "child", "kid", "baby"),
    "they": ("people", "men", "women", "boys", "girls", "kids", "children", "players", "ladies", "guys"),
}
_LEANING_WORDS = {"continues", "continue", "again", "another", "afterwards", "same"}


def reworded(sentences: Sequence[str]) -> Iterator[str]:
    """Without words such as "then", and with an opening pronoun replaced by the noun that it stands for."""
    subjects = {pronoun: nouns[0] for pronoun, nouns in _NOUNS.items()}
    for sentence in sentences:
        first, *rest = _SEEN.sub("", _LINKS.sub("", sentence)).split()
        words = ["the", subjects[first], *rest] if first in subjects else [first, *rest]
        for pronoun, nouns in _NOUNS.items():
            subjects[pronoun] = next((word for word in words if word in nouns), subjects[pronoun])
        yield " ".join(words)


def stands_alone(sentence: str, never_first: Collection[str]) -> bool:
    words = sentence.split()
    return words[0] not in never_first and _LEANING_WORDS.isdisjoint(words)
