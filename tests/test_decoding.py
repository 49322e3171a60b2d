import itertools

import pytest
import torch
from tiny import tiny_model

from densecap_hf.decoding import Ensemble, Rules, beam_search, greedy_and_samples
from densecap_hf.tokenization import BOS, EOS, PAD, UNK

pytestmark = pytest.mark.usefixtures("no_grad")
FIRST_WORD = UNK + 1


@pytest.fixture
def no_grad():
    with torch.no_grad():
        yield


def events(model, seed):
    features = torch.randn(1, 9, 16, generator=torch.Generator().manual_seed(seed))
    return *model.read(features, torch.tensor([9])), torch.tensor([[0, 0, 9], [0, 2, 3], [0, 4, 8]])


def ensemble(model, inputs):
    return Ensemble([member.decoder(*inputs) for member in model.captioners.values()])


def obeys(words, rules):
    pairs = list(itertools.pairwise(words))
    return (
        1 <= len(words) <= rules.max_words
        and min(words) >= FIRST_WORD
        and not set(words) & set(rules.never)
        and words[0] not in rules.never_first
        and words[-1] not in rules.never_last
        and len(set(pairs)) == len(pairs)
        and all(first != second for first, second in pairs)
    )


def exhaustive(model, inputs, rules, vocabulary):
    """Every allowed caption's log-probability for each event, by teacher forcing, not by the decoder."""
    words = range(FIRST_WORD, vocabulary)
    every = (each for n in range(1, rules.max_words + 1) for each in itertools.product(words, repeat=n))
    captions = [list(each) for each in every if obeys(each, rules)]
    labels = torch.tensor([[*each, EOS] + [PAD] * (rules.max_words - len(each)) for each in captions])
    for event in range(len(inputs[-1])):
        owners = torch.full((len(labels),), event)
        members = [each(*inputs, labels, owners).log_probabilities for each in model.captioners.values()]
        yield captions, torch.stack(members).exp().mean(dim=0).log().sum(dim=1)


@pytest.mark.parametrize(("penalty", "prototypes"), [(0, 0), (0.7, 0), (1, 6)])
def test_a_wide_beam_finds_what_exhaustive_search_does(penalty, prototypes):
    lengths, greedy_misses, runners_up = set(), 0, 0
    for seed in range(8):
        model, tokenizer = tiny_model(
            words=["a", "dog", "he", "runs"], seed=seed, prototypes=prototypes, max_words=4
        )
        for member in model.captioners.values():
            # Sharp distributions that depend on the word before, so that the best caption isn't the shortest.
            member.norm.weight.mul_(-5)
            member.readout.weight.mul_(10)
        inputs, rules = events(model, seed), model.rules(tokenizer)
        found, narrow = (beam_search(ensemble(model, inputs), rules, width, penalty) for width in (200, 1))
        truth = exhaustive(model, inputs, rules, len(tokenizer))
        for caption, greedy, (captions, scores) in zip(found, narrow, truth, strict=True):
            best = (scores / torch.tensor([len(words) + 1 for words in captions]) ** penalty).argmax()
            assert caption.words == captions[best]
            assert caption.log_probability == pytest.approx(float(scores[best]), abs=1e-3)
            for other in caption.runners_up:
                assert other.words != caption.words and other.score > 0.75 * caption.score
                true = float(scores[captions.index(other.words)])
                assert other.log_probability == pytest.approx(true, abs=1e-3)
            runners_up += len(caption.runners_up)
            lengths.add(len(caption.words))
            greedy_misses += greedy.words != caption.words
    assert runners_up
    assert len(lengths) > 2 and greedy_misses, "the cases are too easy to tell a search from none"


class Stubborn:
    """Wants to say 4 5 4 5 ..., or else an unknown word, and hardly ever to stop."""

    events, device = 1, torch.device("cpu")

    def step(self, words):
        weights = torch.ones(*words.shape, 9)
        weights[..., [UNK, PAD, BOS, 4, 5]] = 100
        weights[..., EOS] = 1e-3
        return weights / weights.sum(dim=-1, keepdim=True)

    def keep(self, events, beams):
        pass


@pytest.mark.parametrize("max_words", [1, 2, 7])
def test_every_caption_obeys_the_rules_whatever_the_model_wants(max_words):
    rules = Rules(max_words, never_first=(4,), never_last=(4, 5), never=(6,))
    draws = torch.rand(1, 50, max_words + 1, generator=torch.Generator().manual_seed(0))
    draws[0, 0], draws[0, 1] = 0, 1 - 2**-24
    rows = greedy_and_samples(Stubborn(), rules, draws)[0].tolist()
    for words in [beam_search(Stubborn(), rules, 5)[0].words, *(row[: row.index(EOS)] for row in rows)]:
        assert obeys(words, rules)


def test_a_checkpoint_can_bar_a_word_from_following_another():
    draws = torch.rand(3, 200, 7, generator=torch.Generator().manual_seed(0))
    followers = []
    for never_after in ({}, {"a": "[aeiou]", "unknown": "."}):
        model, tokenizer = tiny_model(words=["a", "owl", "dog", "cat", "hen"], never_after=never_after)
        rows = greedy_and_samples(ensemble(model, events(model, 0)), model.rules(tokenizer), draws)
        pairs = itertools.pairwise(tokenizer.convert_ids_to_tokens(rows.flatten().tolist()))
        followers.append({second for first, second in pairs if first == "a"})
    assert followers == [{"owl", "dog", "cat", "hen"}, {"dog", "cat", "hen"}]


def test_samples_follow_the_models_distribution():
    model, tokenizer = tiny_model(max_words=1, never_first=[], never_last=[])
    inputs, member = events(model, 0), model.captioners["attention"]
    draws = torch.rand(3, 4000, 2, generator=torch.Generator().manual_seed(0))
    first = greedy_and_samples(member.decoder(*inputs), model.rules(tokenizer), draws)[..., 0]
    expected = member.decoder(*inputs).step(torch.full((3, 1), BOS))[:, 0, FIRST_WORD:]
    shares = torch.nn.functional.one_hot(first[:, 1:], len(tokenizer)).float().mean(dim=1)[:, FIRST_WORD:]
    assert torch.allclose(shares, expected / expected.sum(dim=1, keepdim=True), atol=0.03)
    assert first[:, 0].tolist() == (expected.argmax(dim=1) + FIRST_WORD).tolist()
