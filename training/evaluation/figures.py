"""A checkpoint's scores on one data set, as the report's three tables."""

import random
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
from tqdm import tqdm

from densecap_hf.annotations import Annotation, video_key
from densecap_hf.metrics import Report, Scorer, proposal_scores
from training.data.store import FeatureStore
from training.evaluation.constant import shortlist
from training.evaluation.predictions import Predictor

TEXT_METRICS = ("Bleu_4", "METEOR", "ROUGE_L", "CIDEr")
EVENT_METRICS = ("Precision", "Recall", "Bleu_4", "METEOR", "CIDEr", "SODA_c")
_EVENTS_FOR_CONSTANT = 1000

Rows = list[dict[str, Any]]
"""Videos as `training.data.joining.join` gives them."""
Table = dict[str, dict[str, Any]]
"""Each system's figures."""


def constant_sentence(training_sentences: Sequence[str], truths: Sequence[Rows]) -> str:
    """The training sentence with the best CIDEr on the very references that it will be scored on."""
    events = [event for rows in truths for row in rows for event in row["sentences"]]
    sample = random.Random(0).sample(events, min(len(events), _EVENTS_FOR_CONSTANT))
    return shortlist(training_sentences, sample)[0]


def true_segments(predictor: Predictor, store: FeatureStore, truths: Sequence[Rows], scorer: Scorer) -> Table:
    """The events of all the sets of references, as one corpus."""
    said, references, videos = defaultdict[str, list[str]](list), [], []
    for row in tqdm([row for rows in truths for row in rows], "true segments", unit="video"):
        for name, captions in predictor.captions(store.read(row["video_id"]), row["spans"]).items():
            said[name] += captions
        references += row["sentences"]
        videos += [video_key(row["video_id"])] * len(row["spans"])
    return {
        name: _figures(scorer.caption_report(captions, references, videos), TEXT_METRICS)
        for name, captions in said.items()
    }


def predicted_events(
    predictor: Predictor,
    store: FeatureStore,
    truths: Sequence[Rows],
    scorer: Scorer,
    tious: Sequence[float],
    protocol: int,
) -> tuple[Table, Table]:
    """The table of proposals, and that of captioned events."""
    spans: dict[str, dict[str, Any]] = defaultdict(dict)
    events: dict[str, dict[str, Any]] = defaultdict(dict)
    keys = dict.fromkeys(video_key(row["video_id"]) for rows in truths for row in rows)
    for key in tqdm(keys, "predicted events", unit="video"):
        video = store.read(key)
        for name, proposed in predictor.proposals(video).items():
            spans[name][key] = proposed
        for name, found in predictor.events(video).items():
            events[name][key] = found
    references = [annotations for rows in truths for annotations in _reference_sets(rows)]
    return (
        {name: _count(each) | proposal_scores(each, references, tious) for name, each in spans.items()},
        {
            name: _count(each) | _figures(scorer.events(each, references, protocol, tious), EVENT_METRICS)
            for name, each in events.items()
        },
    )


def _reference_sets(rows: Rows) -> list[dict[str, Annotation]]:
    """The evaluator takes one sentence an event, so events' second sentences make a second set, and so on."""
    sets: dict[int, dict[str, Annotation]] = defaultdict(dict)
    for row in rows:
        for span, sentences in zip(row["spans"], row["sentences"], strict=True):
            for number, sentence in enumerate(sentences):
                video = sets[number].setdefault(row["video_id"], Annotation(row["duration"], [], []))
                video.spans.append((span[0], span[1]))
                video.sentences.append(sentence)
    return list(sets.values())


def _count(by_video: dict[str, Any]) -> dict[str, Any]:
    return {"a video": float(np.mean([len(each) for each in by_video.values()]))}


def _figures(report: Report, metrics: Sequence[str]) -> dict[str, Any]:
    scores, intervals = report.scores, report.intervals()
    return {name: scores[name] for name in metrics} | {"CIDEr, 95%": intervals["CIDEr"]}
