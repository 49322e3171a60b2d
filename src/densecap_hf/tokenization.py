"""Captions as whole lower-case words, and back."""

from collections import Counter
from collections.abc import Iterable, Sequence

from tokenizers import Regex, Tokenizer, models, normalizers, pre_tokenizers
from transformers import PreTrainedTokenizerFast

SPECIAL_TOKENS = ("<pad>", "<s>", "</s>", "<unk>")
PAD, BOS, EOS, UNK = range(len(SPECIAL_TOKENS))

_NORMALIZER = normalizers.Sequence(
    [normalizers.NFKC(), normalizers.Lowercase(), normalizers.Replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")]
)
_WORD = Regex(r"[\p{L}\p{M}\p{N}]+(?:['-][\p{L}\p{M}\p{N}]+)*")
_SPLITTER = pre_tokenizers.Split(_WORD, behavior="removed", invert=True)


def split_words(text: str) -> list[str]:
    """The words as the tokenizer finds them, without punctuation."""
    return [word for word, _ in _SPLITTER.pre_tokenize_str(_NORMALIZER.normalize_str(text))]


def common_words(sentences: Iterable[Sequence[str]], min_count: int = 1) -> list[str]:
    """The words of split sentences, the most frequent first."""
    counts = Counter(word for sentence in sentences for word in sentence)
    return sorted((word for word in counts if counts[word] >= min_count), key=lambda w: (-counts[w], w))


def build_tokenizer(words: Iterable[str]) -> PreTrainedTokenizerFast:
    """Ids follow the order of `words`, after the special tokens."""
    vocabulary = {word: index for index, word in enumerate(dict.fromkeys([*SPECIAL_TOKENS, *words]))}
    tokenizer = Tokenizer(models.WordLevel(vocabulary, unk_token=SPECIAL_TOKENS[UNK]))
    tokenizer.normalizer = _NORMALIZER
    tokenizer.pre_tokenizer = _SPLITTER
    roles = dict(zip(("pad_token", "bos_token", "eos_token", "unk_token"), SPECIAL_TOKENS, strict=True))
    return PreTrainedTokenizerFast(tokenizer_object=tokenizer, split_special_tokens=True, **roles)


def to_sentence(words: Sequence[str]) -> str:
    text = " ".join(words)
    return f"{text[:1].upper()}{text[1:]}."
