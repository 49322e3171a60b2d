"""The context encoder: a BiLSTM that learns to name the concepts of the captions over each segment."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from transformers.utils import ModelOutput

from densecap_hf.configuration import ContextConfig
from densecap_hf.models.base import DenseCapPreTrainedModel


@dataclass
class ContextOutput(ModelOutput):
    """`context` is `(videos, segments, 2 * hidden_size)`, and zero past each video's end."""

    loss: Tensor | None = None
    context: Tensor | None = None


class ContextEncoder(DenseCapPreTrainedModel):
    config: ContextConfig

    def __init__(self, config: ContextConfig) -> None:
        super().__init__(config)
        self.projection = nn.Linear(config.feature_dim, config.hidden_size)
        self.dropout = nn.Dropout(config.dropout)
        # Two LSTMs over padded input take the fused kernel, which a packed bidirectional one misses on a CPU.
        self.forwards = nn.LSTM(config.hidden_size, config.hidden_size, batch_first=True)
        self.backwards = nn.LSTM(config.hidden_size, config.hidden_size, batch_first=True)
        self.concept_head = nn.Linear(2 * config.hidden_size, max(1, len(config.concepts)))
        self.post_init()

    def forward(self, features: Tensor, lengths: Tensor, labels: Tensor | None = None) -> ContextOutput:
        """`labels` is `(videos, segments, concepts)`, 1 where a caption over the segment has the concept."""
        position = torch.arange(features.shape[1], device=features.device)
        real = position < lengths[:, None]
        videos = torch.arange(len(features), device=features.device)[:, None]
        mirror = videos, torch.where(real, lengths[:, None] - 1 - position, position)
        inputs = self.dropout(self.projection(features))
        directions = self.forwards(inputs)[0], self.backwards(inputs[mirror])[0][mirror]
        context = torch.cat(directions, dim=-1) * real[..., None]
        if labels is None:
            return ContextOutput(context=context)
        logits = self.concept_logits(context[real])
        loss = F.binary_cross_entropy_with_logits(logits, labels[real].to(logits), reduction="none")
        return ContextOutput(loss=loss.sum(dim=-1).mean(), context=context)

    def concept_logits(self, context: Tensor) -> Tensor:
        # A segment has few of the concepts. Starting from that prior saves the LSTM from having to encode it.
        return self.concept_head(self.dropout(context)) - 4
