"""Which sentences are fit to teach, and rewording that lets each be read without those before it."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

_NOUNS = {
    "he": ("man", "boy", "guy", "person", "gentleman", "chef", "athlete", "gymnast", "child", "kid", "baby"),
    "she": ("woman", "girl", "lady", "person", "chef", "athlete", "gymnast", "child", "kid", "baby"),
    "they": ("people", "men", "women", "boys", "girls", "kids", "children", "players", "ladies", "guys"),
}
_ONE = "|".join([*_NOUNS["he"], *_NOUNS["she"], "women(?= is )", "player", "band", "dog", "cat", "car"])
_MANY = "|".join([*_NOUNS["they"], "characters", "animals", "wrestlers"])
_VERBLESS = r" (?=\w+ing\b)(?!wearing|.* (is|are) )"
_LINKS = r"and then|but then|then|next|after that|after|afterwards?|finally|lastly|also|now|eventually|later"
_MENDS = [
    (re.compile(pattern), replacement)
    for pattern, replacement in [
        (rf"^(and |but )?({_LINKS}) (?=(the|a|an|he|she|they|two|several) )|\bthen ", ""),
        (r"\b(is|are) (seen|shown) (?=\w+ing\b)", r"\1 "),
        # The slips that annotators make so often that they would be learnt.
        (r"^there (is|are) (?=(\w+ ){1,4}(is|are) )", ""),
        (rf"^(?=(young |old |little )?({_ONE}) (is|and|\w+ing) )", "a "),
        (r"^a (?=old |athlete )", "an "),
        (r"^(a|the) women is\b", r"\1 woman is"),
        (rf"^((a|the) ({_ONE}) and (a |the )?({_ONE}))( is |{_VERBLESS})", r"\1 are "),
        (rf"^((a|an|the) (\w+ )?({_ONE})|someone){_VERBLESS}", r"\1 is "),
        (rf"^((a group of |two |three |some )?(\w+ )?({_MANY})){_VERBLESS}", r"\1 are "),
        (r"\bback and fourth\b", "back and forth"),
    ]
]
_DISAGREEMENT = re.compile(
    rf"^((two|three|some) (\w+ )?({_ONE}) |(\w+ )?({_ONE}) are |(\w+ )?({_MANY}) is |its )"
)
_LEANING_WORDS = {"continues", "continue", "again", "afterwards", "same"}
_FLUENT_LENGTHS = range(4, 15)
"""Longer sentences agree on their padding, such as "speaking to the camera while holding up a ..."."""


def reworded(sentences: Sequence[str]) -> Iterator[str]:
    """Without words such as "then", and with an opening pronoun replaced by the noun that it stands for."""
    subjects = {pronoun: nouns[0] for pronoun, nouns in _NOUNS.items()}
    for sentence in sentences:
        for pattern, replacement in _MENDS:
            sentence = pattern.sub(replacement, sentence)
        first, *rest = sentence.split()
        words = ["the", subjects[first], *rest] if first in subjects else [first, *rest]
        for pronoun, nouns in _NOUNS.items():
            subjects[pronoun] = next((word for word in words if word in nouns), subjects[pronoun])
        yield " ".join(words)


@dataclass(frozen=True)
class Wording:
    """The words that the checkpoint will keep from its captions' start, end and all."""

    never_first: Collection[str] = ()
    never_last: Collection[str] = ()
    never: Collection[str] = ()

    def stands_alone(self, sentence: str) -> bool:
        words = sentence.split()
        return words[0] not in self.never_first and _LEANING_WORDS.isdisjoint(words)

    def fluent(self, sentences: Iterable[str]) -> list[str]:
        """The sentences that may be written, and whose every three words also occur in another."""
        triples = {sentence: _triples(sentence) for sentence in sentences}
        counts = Counter(triple for each in triples.values() for triple in each)
        usual = (sentence for sentence, each in triples.items() if min(map(counts.__getitem__, each)) > 1)
        return list(filter(self._may_be_written, usual))

    def _may_be_written(self, sentence: str) -> bool:
        words = sentence.split()
        return (
            len(words) in _FLUENT_LENGTHS
            and len(set(pairwise(words))) == len(words) - 1
            and self.stands_alone(sentence)
            and words[-1] not in self.never_last
            and not any(word in self.never for word in words)
            and not _DISAGREEMENT.match(sentence)
        )


def _triples(sentence: str) -> set[tuple[str, str, str]]:
    words = ["", *sentence.split(), ""]
    return set(zip(words, words[1:], words[2:], strict=False))
