"""What each system says of one video."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from densecap_hf.annotations import Prediction
from densecap_hf.configuration import CAPTIONERS
from densecap_hf.events import Event, Span
from densecap_hf.pipeline import DenseCaptionPipeline
from densecap_hf.segments import VideoFeatures

CONSTANT = "blind: constant sentence"
_TEAMS = {name: [name] for name in CAPTIONERS} | {"ensemble": list(CAPTIONERS)}


def even_splits(duration: float, parts: int) -> list[Span]:
    return list(pairwise(np.linspace(0, duration, parts + 1).tolist()))


@dataclass
class Predictor:
    """Each method gives its table's rows, by the system's name."""

    captioner: DenseCaptionPipeline
    constant: str

    def captions(self, video: VideoFeatures, spans: Sequence[Span]) -> dict[str, list[str]]:
        # An annotated video may be a little longer than its features.
        video = replace(video, duration=max(video.duration, *(end for _, end in spans)))
        said = {
            name: [event["caption"] for event in self.captioner(video, segments=spans, captioners=team)]
            for name, team in _TEAMS.items()
        }
        return said | {CONSTANT: [self.constant] * len(spans)}

    def proposals(self, video: VideoFeatures) -> dict[str, ArrayLike]:
        spans, scores = self.captioner.proposal_scores(video)
        kept = scores > self.captioner.model.config.proposal_threshold
        return {"before ranking": spans, "after ranking": spans[kept], **_blind(video.duration)}

    def events(self, video: VideoFeatures) -> dict[str, list[Prediction]]:
        found = {
            "ensemble, ranked top 10": _predictions(self.captioner(video, select="ranked", top_k=10)),
            "ensemble, story": _predictions(self.captioner(video, select="story")),
        }
        return found | {
            name: [Prediction(timestamp=span, sentence=self.constant) for span in spans]
            for name, spans in _blind(video.duration).items()
        }


def _blind(duration: float) -> dict[str, list[Span]]:
    whole, halves, thirds = (even_splits(duration, parts) for parts in (1, 2, 3))
    return {"blind: thirds": thirds, "blind: whole, halves, thirds": whole + halves + thirds}


def _predictions(events: list[Event]) -> list[Prediction]:
    return [Prediction(timestamp=(each["start"], each["end"]), sentence=each["caption"]) for each in events]
