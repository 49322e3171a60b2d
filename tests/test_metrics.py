"""The scorers against pycocoevalcap's, the rewards' contract, and the `evaluate` modules."""

import re
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
from huggingface_hub import RepoCard
from hypothesis import assume, given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.rouge.rouge import Rouge
from pytest import approx
from scorers import kept_meteor, share_meteor

from densecap_hf.errors import InputError
from densecap_hf.metrics import CiderD, Report, Scorer, module_path, proposal_scores, tokenize
from densecap_hf.metrics.bleu import bleu_counts, bleu_from_counts
from densecap_hf.metrics.ngrams import CACHED_SENTENCES, ngrams
from densecap_hf.metrics.rouge import rouge_l
from densecap_hf.metrics.soda import best_ordered_matching

sentences = st.lists(st.sampled_from(["a", "man", "runs", "dog", "7\u00a01/2"]), max_size=9).map(" ".join)
corpora = st.lists(st.tuples(sentences, st.lists(sentences, min_size=1, max_size=3)), min_size=1, max_size=5)


@given(corpora)
def test_bleu_rouge_and_cider_equal_pycocoevalcap(corpus):
    hypotheses, references = zip(*corpus, strict=True)
    assume(any(map(any, references)))
    theirs = dict(enumerate(references)), {index: [text] for index, text in enumerate(hypotheses)}
    counts = np.sum([bleu_counts(*pair) for pair in corpus], axis=0)
    assert bleu_from_counts(counts) == approx(Bleu().compute_score(*theirs, verbose=0)[0])
    assert [rouge_l(*pair) for pair in corpus] == approx(Rouge().compute_score(*theirs)[1])
    assert CiderD(references).score(hypotheses, references) == approx(Cider().compute_score(*theirs)[1])


@given(arrays(float, array_shapes(min_dims=2, max_dims=2, max_side=4), elements=st.floats(0, 1)))
def test_ordered_matching_equals_exhaustive_search(gains):
    best = max(
        gains[rows, columns].sum()
        for size in range(1, min(gains.shape) + 1)
        for rows in combinations(range(gains.shape[0]), size)
        for columns in combinations(range(gains.shape[1]), size)
    )
    assert best_ordered_matching(gains) == approx(best)


def test_cider_reward_uses_the_corpus_and_not_the_batch():
    cider = CiderD([["a man runs </s>"], ["a dog barks </s>"], ["a man sings </s>"]])
    hypotheses, references = ["a man runs </s>", "a man runs", "a"], [["a man runs </s>"]] * 3
    whole, cut_short, common = cider.score(hypotheses, references)
    assert whole == approx(10) and whole > cut_short > common == 0
    assert cider.score(hypotheses[1:2], references[:1]) == [cut_short]


def test_cider_reward_keeps_a_bounded_cache():
    hypotheses = [f"word{number}" for number in range(CACHED_SENTENCES + 100)]
    CiderD([["a"]]).score(hypotheses, [["a"]] * len(hypotheses))
    assert ngrams.cache_info().currsize == CACHED_SENTENCES


def test_meteor_takes_the_best_reference_and_knows_synonyms():
    said = ["a dog runs", "the sofa", "the sofa", ""]
    true = [["rain falls", "a dog runs"], ["the couch"], ["the horse"], ["a dog runs"]]
    exact, synonym, other, empty = kept_meteor().score(said, true)
    assert exact == 1 > synonym > other > empty == 0


AWKWARD = [
    "a man\nruns",
    "a man\r\nruns\r",
    "a\x0bman\x0c\x85\u2028runs\x00",
    "a ||| man |||runs|||",
    "||||||",
    "EVAL ||| 1 2",
    "<a\nb> caf\u00e9 \u8dd1 \ud83d man",
    "",
    " \t",
]


def test_no_caption_can_shift_meteors_answers():
    said = [text for awkward in AWKWARD for text in (awkward, "a dog", "a cat sits")]
    true = [[text] for awkward in AWKWARD for text in ("a dog", awkward, "a cat sits")]
    scores = kept_meteor().score(said, true).reshape(-1, 3)
    assert (scores[:, :2] < 0.5).all() and (scores[:, 2] == 1).all()


def test_no_caption_can_shift_the_tokenisers_answers():
    words = tokenize([*AWKWARD, "It isn't a T.", "small", "The last one."])
    assert [words[text] for text in AWKWARD[:3]] == ["a man runs"] * 3
    assert words["The last one."] == "the last one"
    assert words["It isn't a T."] == "it is n't a t"


def test_captions_past_the_limit_are_refused():
    with pytest.raises(InputError, match="limit of 5,000 characters"):
        Scorer().captions(["a " * 3000], [["a"]])


@pytest.mark.parametrize("references", [["a dog"], [[]], [["a dog"], ["a cat"]]])
def test_references_of_the_wrong_shape_are_refused(references):
    with pytest.raises(InputError, match="references"):
        Scorer().captions(["a dog"], references)


def test_an_overlap_of_exactly_the_threshold_does_not_match():
    references = [{"v_a": {"duration": 10, "timestamps": [[0, 10]], "sentences": ["."]}}]
    assert proposal_scores({"a": np.array([[0, 5], [0, 6]])}, references, [0.5]) == {
        "Precision": 50,
        "Recall": 100,
    }


def test_bootstrap_interval_of_a_mean_is_the_normal_one():
    values = np.random.default_rng(1).normal(30, 10, 400)
    tallies = np.column_stack([values, np.ones(400)])
    report = Report(list(map(str, range(400))), tallies, lambda totals: {"mean": totals[0] / totals[1]})
    margin = 1.96 * values.std() / 20
    assert report.intervals()["mean"] == approx((values.mean() - margin, values.mean() + margin), abs=0.15)
    assert report.intervals() == report.intervals()


@pytest.mark.parametrize("name", ["dense_captioning", "segment_captioning", "event_proposals"])
def test_metric_cards_example_runs(name, monkeypatch, tmp_path):
    share_meteor(monkeypatch)
    monkeypatch.setattr("evaluate.config.HF_METRICS_CACHE", tmp_path)
    card = RepoCard.load(Path(module_path(name)).with_name("README.md"))
    assert "metric" in card.data.tags
    (example,) = re.findall(r"```python\n(.*?)```", card.text, re.DOTALL)
    assert "assert " in example
    exec(example, {})
