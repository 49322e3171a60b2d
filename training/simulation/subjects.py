"""Which words name a thing, and a plain sentence that says each is in the picture."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence

_ARTICLES = {"a", "an", "the"}
_PREPOSITIONS = {"of", "in", "on", "at", "with", "about", "from", "into", "through", "around", "over", "near"}
_BEFORE_A_NOUN = _ARTICLES | _PREPOSITIONS | {"some", "two", "several"}
_AFTER_A_NOUN = _PREPOSITIONS | {"", "is", "are", "that", "while", "to", "for", "being"}
_PLURALS = {"people", "men", "women", "children", "feet", "teeth", "leaves", "knives", "clothes"}
_PRONOUNS = {"he", "him", "his", "she", "her", "himself", "herself"}
_HURTFUL = {"sex", "nipple", "lingerie", "underwear", "bra", "murder", "terror", "addiction", "bomb", "witch"}
"""A plain caption rests on one word's likeness to the picture, which is too little to claim these."""
_FEWEST_USES, _LEAST_SHARE = 3, 0.12
_INDEFINITE_SHARE = 0.2


def subject_sentences(sentences: Iterable[Sequence[str]]) -> dict[str, list[str]]:
    """For each word that the sentences often use as a whole noun phrase, such as "a flower is shown"."""
    uses: Counter[str] = Counter()
    openers: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for words in sentences:
        uses.update(words)
        for before, word, after in zip(words, words[1:], [*words[2:], ""], strict=False):
            if before in _BEFORE_A_NOUN and after in _AFTER_A_NOUN:
                openers[word][before] += 1
    for word in _PRONOUNS | _HURTFUL:
        openers.pop(word, None)
    return {
        word: [word, "are", "shown"] if _is_plural(word, uses) else [*_article(before), word, "is", "shown"]
        for word, before in openers.items()
        if before.total() >= max(_FEWEST_USES, _LEAST_SHARE * uses[word]) and not _is_an_action(word, before)
    }


def _is_plural(word: str, known: Collection[str]) -> bool:
    stems = word[:-1], word.removesuffix("es"), word.removesuffix("ies") + "y"
    ending = word.endswith("s") and not word.endswith(("ss", "us", "'s", "news"))
    return word in _PLURALS or (ending and any(stem in known for stem in stems if stem != word))


def _article(before: Counter[str]) -> list[str]:
    if before["a"] + before["an"] >= _INDEFINITE_SHARE * before.total():
        return [max("an", "a", key=before.__getitem__)]
    return ["the"] if 2 * before["the"] >= before.total() else []


def _is_an_action(word: str, before: Counter[str]) -> bool:
    return word.endswith("ing") and not _article(before)
