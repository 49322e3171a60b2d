"""The proposal ranker: a two-layer net that scores how well a span fits an event."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from transformers.utils import ModelOutput

from densecap_hf.configuration import RankerConfig
from densecap_hf.models.base import DenseCapPreTrainedModel
from densecap_hf.models.pooling import LOCATION_DIM, location, mean_between, mean_inside, running_sums


@dataclass
class RankerOutput(ModelOutput):
    """`scores` is s_p, `(events,)`."""

    loss: Tensor | None = None
    scores: Tensor | None = None


class ProposalRanker(DenseCapPreTrainedModel):
    """The first layer has a block for each feature.

    As it is linear, each block is applied to the segments before they are pooled: there are far fewer
    segments than candidates.
    """

    config: RankerConfig

    def __init__(self, config: RankerConfig) -> None:
        super().__init__(config)
        self.internal = nn.Linear(config.feature_dim, config.hidden_size, bias=False)
        self.external = nn.Linear(config.context_dim, 2 * config.hidden_size, bias=False)
        self.boundary = nn.Linear(config.feature_dim, 2 * config.hidden_size, bias=False)
        self.location = nn.Linear(LOCATION_DIM, config.hidden_size)
        self.output = nn.Linear(config.hidden_size, 1)
        self.post_init()

    def forward(
        self, features: Tensor, lengths: Tensor, context: Tensor, spans: Tensor, labels: Tensor | None = None
    ) -> RankerOutput:
        """`labels` is `(events,)`, 1 for a positive and 0 for a negative."""
        video, start, end = spans.unbind(dim=1)
        length = lengths[video]
        before, after = running_sums(self.external(context)).chunk(2, dim=-1)
        # A difference's size says that there is a change; its sign says nothing. The video's ends have none.
        differences = F.pad(features.diff(dim=1).abs(), (0, 0, 1, 1))
        opening, closing = self.boundary(differences).chunk(2, dim=-1)
        hidden = (
            mean_inside(self.internal(features), spans)
            + mean_between(before, video, torch.zeros_like(start), start)
            + mean_between(after, video, end, length)
            + opening[video, start]
            + closing[video, end] * (end < length)[:, None]
            + self.location(location(spans, lengths))
        )
        logits = self.output(hidden.relu())[:, 0].float()
        loss = None if labels is None else F.binary_cross_entropy_with_logits(logits, labels.to(logits))
        return RankerOutput(loss=loss, scores=logits.sigmoid())
