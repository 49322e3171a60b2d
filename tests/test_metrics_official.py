"""Our figures against the official programs' on a 200-video submission."""

import json

import numpy as np
import pytest
from pytest import approx
from scorers import kept_meteor, share_meteor

from densecap_hf.annotations import read_annotations, read_submission
from densecap_hf.metrics import Meteor, Scorer, proposal_scores, tokenize
from densecap_hf.metrics.challenge import as_corpus
from densecap_hf.metrics.meteor import meteor_from_counts
from densecap_hf.metrics.soda import story_matches
from densecap_hf.metrics.videos import join


@pytest.fixture(scope="module")
def folder(shared):
    return shared / "reference" / "evaluator"


@pytest.fixture(scope="module")
def official(folder):
    return lambda name: json.loads((folder / f"{name}.json").read_bytes())


@pytest.fixture(scope="module")
def files(folder):
    references = [read_annotations(folder / f"val_{n}.json") for n in (1, 2)]
    return read_submission(folder / "submission.json"), references


@pytest.fixture(scope="module")
def score(files):
    with pytest.MonkeyPatch.context() as monkeypatch:
        share_meteor(monkeypatch)
        scorer = Scorer()
    return lambda **options: scorer.events(*files, **options)


@pytest.fixture(scope="module")
def report(score):
    return score()


def assert_same(ours, theirs):
    """Far inside the promised 0.01 on the times-100 scale."""
    for name, value in theirs.items():
        if name == "videos_scored":
            assert ours["videos"] == value
        elif name in ("pairs", "unmatched"):
            assert ours[name] == value
        else:
            assert ours[name] == approx(100 * value, abs=1e-6), name


def assert_same_run(scores, run):
    assert_same(scores, run["average"])
    assert scores["per_tiou"].keys() == run["per_tiou"].keys()
    for threshold, figures in run["per_tiou"].items():
        assert_same(scores["per_tiou"][threshold], figures)


def test_2018_protocol(report, official):
    assert_same_run(report.scores, official("expected")["official_2018"])
    assert report.scores["videos"] == {"scored": 200, "missing": 1, "empty": 1, "unknown": 1}


def test_soda(report, official):
    soda = official("expected")["soda"]
    assert_same(report.scores, {"SODA_c": soda["soda_c"]})
    assert_same(report.scores["soda"][0], soda["val_1"])
    assert_same(report.scores["soda"][1], soda["val_2"])


def test_2021_protocol_and_merged_stories(score, official):
    scores, expected = score(protocol=2021, soda="merged").scores, official("expected")
    for run in ("run_1", "run_2"):
        assert_same_run(scores, expected["official_2021"][run])
    assert_same(*scores["soda"], expected["soda"]["variants"]["references_merged"])


def test_five_proposals_and_best_stories(score, official):
    scores, expected = score(max_proposals=5, soda="best").scores, official("expected")
    assert_same_run(scores, expected["official_2018_max_proposals_5"])
    assert_same(*scores["soda"], expected["soda"]["variants"]["best_reference_per_video"])


def test_unofficial_soda_variants(report, files, official):
    variants = official("expected")["soda"]["variants"]
    totals = [story["f"] * story["videos"] for story in report.scores["soda"]]
    with_zeros = np.mean([total / len(file) for total, file in zip(totals, files[1], strict=True)])
    assert with_zeros == approx(100 * variants["unofficial_missing_and_empty_videos_scored_zero"])

    videos = join(*files).videos
    words = tokenize(
        [event["sentence"] for video in videos for event in video.predictions]
        + [sentence for video in videos for truth in video.truths for sentence in truth.sentences]
    )

    def swapped(story):
        return story.score(kept_meteor().score(*as_corpus([pair[::-1] for pair in story.pairs])))[2]

    by_file = zip(*(story_matches(video, words, "mean") for video in videos), strict=True)
    means = [np.mean([swapped(story) for story in stories if story]) for stories in by_file]
    assert np.mean(means) == approx(100 * variants["unofficial_prediction_as_meteor_hypothesis"])


def test_each_video(report, official):
    per_video = report.per_video
    for video, expected in official("per_video").items():
        for threshold, figures in expected["official_2018"].items():
            assert_same(per_video[video]["per_tiou"][threshold], figures)
        for ours, name in zip(per_video[video]["soda"], ("val_1", "val_2"), strict=True):
            assert (ours is None) == (name not in expected["soda"])
            assert_same(ours, expected["soda"].get(name, {}))


def test_proposals_alone(files, official):
    spans = {video: [event["timestamp"] for event in events] for video, events in files[0].items()}
    expected = official("expected")["official_2018"]["average"]
    assert_same(proposal_scores(spans, files[1]), {name: expected[name] for name in ("Precision", "Recall")})


def test_meteor_pairs(official):
    pairs = official("meteor_pairs")["pairs"]
    texts = [(pair["hypothesis"], pair["reference"]) for pair in pairs]
    counts = kept_meteor().counts(*as_corpus(texts))
    swapped = kept_meteor().score(*as_corpus([text[::-1] for text in texts]))
    stats = np.loadtxt([pair["stats"] for pair in pairs])
    stats[(stats[:, :2] == stats[:, 21:]).all(axis=1) & (stats[:, 20] == 1), 20] = 0
    assert counts.tolist() == stats.tolist()
    assert meteor_from_counts(counts) == approx([pair["score"] for pair in pairs])
    assert swapped == approx([pair["score_with_roles_swapped"] for pair in pairs])
    assert meteor_from_counts(counts.sum(axis=0)) == approx(official("meteor_pairs")["aggregate_of_all_200"])


def test_tokenisation(official):
    expected = {case["sentence"]: case["tokenized"] for case in official("tokenization")}
    assert tokenize(expected) == expected


def test_large_jobs_take_another_path_to_the_same_figures(files, official, monkeypatch):
    monkeypatch.setattr("densecap_hf.metrics.meteor.BULK_ALIGNMENTS", 0)
    monkeypatch.setattr("densecap_hf.metrics.meteor.full_table", None)
    with Scorer() as scorer:
        assert type(scorer.meteor) is Meteor
        scores = scorer.events(*files, soda="none").scores
    assert_same_run(scores, official("expected")["official_2018"])
    assert "SODA_c" not in scores
