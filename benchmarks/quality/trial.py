"""One checkpoint and the baselines on one set of videos."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any

from benchmarks.quality.blind import best_blind_story
from benchmarks.quality.cache import cached_features, cached_json, entry
from benchmarks.quality.form import form_faults
from benchmarks.quality.output import listing, score_table, table
from benchmarks.quality.sets import Item, other_activitynet
from benchmarks.quality.timelines import PARTS, TIOU, timeline_report
from benchmarks.quality.training_text import SIGLIP, all_sentences, nearest_sentences
from densecap_hf.annotations import Annotation
from densecap_hf.events import Event, Span, tiou
from densecap_hf.features import FeatureExtractor
from densecap_hf.metrics import Report, Scorer
from densecap_hf.pipeline import DenseCaptionPipeline
from densecap_hf.segments import VideoFeatures
from training.evaluation.constant import shortlist
from training.evaluation.predictions import even_splits

TEXT_METRICS = ("CIDEr", "METEOR", "Bleu_4", "ROUGE_L")
EVENT_METRICS = ("SODA_c", "METEOR", "CIDEr", "Precision", "Recall")


@dataclass
class Trial:
    """`captions` collects what each system said of the true spans."""

    name: str
    items: list[Item]
    captioner: DenseCaptionPipeline
    scorer: Scorer
    data: Path
    cache: Path
    captions: dict[str, list[str]] = field(default_factory=dict)

    def tables(self, members: Sequence[str], peer_captions: list[str]) -> Iterator[str]:
        given = self._given(None) if self.name != "C" else []
        if given:
            self.captions["ensemble"] = list(chain(*given))
            self.captions |= {f"{member} alone": list(chain(*self._given([member]))) for member in members}
        else:
            self.captions["the story's closest event"] = self._closest_events()
        siglip = cached_features([item.path for item in self.items], FeatureExtractor(SIGLIP), self.cache)
        self.captions |= nearest_sentences(self.data, self.items, siglip)
        systems = dict(self.captions)
        for chosen_on, (sentence, *_) in self._constants.items():
            systems[f'constant, best on {chosen_on}: "{sentence}"'] = [sentence] * len(self._references)
        yield self._caption_table(f"{len(self.items)} videos, {len(self._references)} true segments", systems)

        if peer_captions:
            self.captions["SmolVLM2-256M"] = peer_captions
            subset = {name: said[: len(peer_captions)] for name, said in (systems | self.captions).items()}
            yield self._caption_table(f"the first {len(peer_captions)} clips", subset)
        if self.name == "B":
            yield score_table("B: predicted events", self._event_reports(), EVENT_METRICS)
        if self.name == "C":
            yield score_table(f"C: timelines at tIoU {TIOU}", self._timeline_reports())
        texts = {"true segments": given, "story": [[e["caption"] for e in story] for story in self._stories]}
        yield table(f"{self.name}: form", {name: form_faults(said) for name, said in texts.items() if said})

    def listing(self) -> str:
        return f"# Set {self.name}\n{listing(self.items, self.captions, self._stories)}"

    @cached_property
    def _features(self) -> list[VideoFeatures]:
        return cached_features([item.path for item in self.items], self.captioner.extractor, self.cache)

    @cached_property
    def _stories(self) -> list[list[Event]]:
        return self.captioner(self._features)

    @cached_property
    def _references(self) -> list[list[str]]:
        return _references(self.items)

    @cached_property
    def _baseline_sets(self) -> dict[str, list[Item]]:
        """What the blind baselines are chosen on. B is so small that a search finds its accidents."""
        others = {"other videos": other_activitynet(self.data, self.items)} if self.name == "B" else {}
        return {"this set": self.items} | others

    @cached_property
    def _constants(self) -> dict[str, list[str]]:
        """For each of the baselines' sets, the constant sentences worth trying, best first."""
        sentences = all_sentences(self.data)
        content = json.dumps(sentences).encode()

        def best_for(references: list[list[str]]) -> list[str]:
            path = entry(self.cache / "shortlists", content, references, ".json")
            return cached_json(path, lambda: shortlist(sentences, references))

        return {chosen_on: best_for(_references(items)) for chosen_on, items in self._baseline_sets.items()}

    def _blind_story(self, candidates: list[str], items: list[Item]) -> tuple[int, str]:
        truth = [(item.duration, item.spans, item.references) for item in items]
        path = entry(self.cache / "blind", json.dumps(candidates).encode(), truth, ".json")
        parts, sentence = cached_json(path, lambda: best_blind_story(candidates, items, self.scorer.meteor))
        return parts, sentence

    def _given(self, captioners: list[str] | None) -> list[list[str]]:
        return [
            [event["caption"] for event in self.captioner(video, segments=item.spans, captioners=captioners)]
            for item, video in zip(self.items, self._features, strict=True)
        ]

    def _closest_events(self) -> list[str]:
        return [
            story[index]["caption"]
            for item, story in zip(self.items, self._stories, strict=True)
            for index in tiou(item.spans, _spans(story)).argmax(axis=1)
        ]

    def _caption_table(self, title: str, systems: dict[str, list[str]]) -> str:
        videos = [item.id for item in self.items for _ in item.spans]
        reports = {
            name: self.scorer.caption_report(said, self._references[: len(said)], videos[: len(said)])
            for name, said in systems.items()
        }
        return score_table(f"{self.name}: {title}", reports, TEXT_METRICS)

    def _event_reports(self) -> dict[str, Report]:
        truth = {
            i.id: Annotation(i.duration, i.spans, [group[0] for group in i.references]) for i in self.items
        }

        def score(timelines: Sequence[Any]) -> Report:
            submission = {
                item.id: [{"timestamp": (e["start"], e["end"]), "sentence": e["caption"]} for e in events]
                for item, events in zip(self.items, timelines, strict=True)
            }
            return self.scorer.events(submission, [truth])

        def blind(parts: int, sentence: str) -> Report:
            splits = [even_splits(item.duration, parts) for item in self.items]
            return score(
                [[{"start": a, "end": b, "caption": sentence} for a, b in spans] for spans in splits]
            )

        reports = {
            "story": score(self._stories),
            "ranked, top 10": score(self.captioner(self._features, select="ranked")),
        }
        for chosen_on, items in self._baseline_sets.items():
            parts, sentence = self._blind_story(self._constants[chosen_on], items)
            reports[f'blind, best on {chosen_on}: {parts} parts, "{sentence}"'] = blind(parts, sentence)
        return reports

    def _timeline_reports(self) -> dict[str, Report]:
        def blind(counts: Sequence[int]) -> Report:
            splits = [even_splits(item.duration, n) for item, n in zip(self.items, counts, strict=True)]
            return timeline_report(self.items, splits)

        tried = {parts: blind([parts] * len(self.items)) for parts in PARTS}
        best = max(tried, key=lambda parts: tried[parts].scores["F1"])
        return {
            "story": timeline_report(self.items, list(map(_spans, self._stories))),
            f"blind, best of the search: {best} even parts": tried[best],
            "blind: as many even parts as there are clips": blind([len(item.spans) for item in self.items]),
        }


def _references(items: Sequence[Item]) -> list[list[str]]:
    return [group for item in items for group in item.references]


def _spans(events: Sequence[Event]) -> list[Span]:
    return [(event["start"], event["end"]) for event in events]
