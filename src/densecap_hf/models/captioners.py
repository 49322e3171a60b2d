"""The three captioners. They share an LSTM decoder, and differ in what they show it of an event."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence
from transformers.utils import ModelOutput

from densecap_hf.configuration import (
    AttentionCaptionerConfig,
    CaptionerConfig,
    TopicCaptionerConfig,
    VanillaCaptionerConfig,
)
from densecap_hf.models.anchors import Anchors
from densecap_hf.models.base import DenseCapPreTrainedModel
from densecap_hf.models.pooling import (
    LOCATION_DIM,
    location,
    mean_between,
    mean_inside,
    mean_outside,
    rescale,
    running_sums,
)
from densecap_hf.tokenization import BOS, PAD, UNK


class Encoded(NamedTuple):
    """Events as the decoder sees them. Each tensor is `(events, n, size)`, with n = 1 but for the parts."""

    state: Tensor
    beside_input: Tensor
    beside_output: Tensor
    seen_words: Tensor
    parts: Tensor
    real_parts: Tensor

    def select(self, events: Tensor) -> Encoded:
        return Encoded(*(tensor[events] for tensor in self))


@dataclass
class CaptionerOutput(ModelOutput):
    """`log_probabilities` is `(captions, words)`: of each label, and zero for padding."""

    loss: Tensor | None = None
    log_probabilities: Tensor | None = None


class Captioner(DenseCapPreTrainedModel):
    def __init__(self, config: CaptionerConfig, context_views: int = 1) -> None:
        super().__init__(config)
        picture_dim = Anchors.output_dim(config.feature_dim) if config.num_prototypes else config.feature_dim
        summary_dim = picture_dim + context_views * config.context_dim + LOCATION_DIM
        self.encoder = nn.Linear(summary_dim, config.hidden_size)
        self.bridge = nn.Linear(config.hidden_size, config.hidden_size + 2 * config.embedding_size)
        self.embedding = nn.Embedding(config.vocab_size, config.embedding_size)
        self.lstm = nn.LSTM(config.embedding_size, config.hidden_size, batch_first=True)
        self.readout = nn.Linear(config.hidden_size, config.embedding_size)
        self.norm = nn.LayerNorm(config.embedding_size)
        self.word_bias = nn.Embedding(config.vocab_size, 1)
        self.dropout = nn.Dropout(config.dropout)
        self.anchors = None
        if config.num_prototypes:
            self.anchors = Anchors(config.num_prototypes, config.feature_dim, config.embedding_size)
            self.word_gate = nn.Linear(config.embedding_size, config.embedding_size)

    def get_input_embeddings(self) -> nn.Embedding:
        return self.embedding

    def _init_weights(self, module: nn.Module) -> None:
        super()._init_weights(module)
        if module is self.word_bias and not getattr(module.weight, "_is_hf_initialized", False):
            nn.init.zeros_(self.word_bias.weight)

    def forward(
        self,
        features: Tensor,
        lengths: Tensor,
        context: Tensor,
        spans: Tensor,
        labels: Tensor,
        label_events: Tensor | None = None,
    ) -> CaptionerOutput:
        """Score given captions; `decoder` writes new ones.

        Args:
            labels: `(captions, words)`, each ending in EOS, then padding.
            label_events: `(captions,)`, each caption's row in `spans`, if there isn't just one an event.
        """
        encoded = self.encode(features, lengths, context, spans)
        if label_events is not None:
            encoded = encoded.select(label_events)
        real = labels != PAD
        previous = F.pad(labels[:, :-1], (1, 0), value=BOS)
        inputs = self._embed(previous, encoded)
        packed = pack_padded_sequence(inputs, real.sum(dim=1).cpu(), batch_first=True, enforce_sorted=False)
        state = encoded.state.transpose(0, 1).to(inputs).contiguous()
        hidden, _ = self.lstm(packed, (state.tanh(), state))
        read = hidden._replace(data=self.readout(self.dropout(hidden.data)))
        outputs, _ = pad_packed_sequence(read, batch_first=True, total_length=labels.shape[1])
        unsaid = encoded.seen_words - self._told(previous, encoded).cumsum(dim=1)
        logits = self._logits(self._ground(outputs, encoded)[real], unsaid[real])
        # An unknown word is never written, so no probability is spent on it.
        losses = F.cross_entropy(logits.float(), labels[real], reduction="none", ignore_index=UNK)
        return CaptionerOutput(losses.mean(), losses.new_zeros(labels.shape).masked_scatter(real, -losses))

    def decoder(self, features: Tensor, lengths: Tensor, context: Tensor, spans: Tensor) -> CaptionerDecoder:
        """The events' empty captions, for `densecap_hf.decoding` to write."""
        return CaptionerDecoder(self, self.encode(features, lengths, context, spans))

    def encode(self, features: Tensor, lengths: Tensor, context: Tensor, spans: Tensor) -> Encoded:
        sums = running_sums(features)
        inside = mean_between(sums, *spans.unbind(dim=1))
        picture, seen_words = rescale(inside), inside[:, :0]
        if self.anchors:
            outside = mean_outside(sums, lengths, spans)
            picture, seen_words = self.anchors(inside, outside), self.anchors.as_words(inside)
        views = [picture, *self._views(context, spans), location(spans, lengths)]
        summary = self.dropout(F.gelu(self.encoder(torch.cat(views, dim=-1))))
        sizes = [self.config.hidden_size, self.config.embedding_size, self.config.embedding_size]
        state, beside_input, beside_output = self.bridge(summary)[:, None].split(sizes, dim=-1)
        return Encoded(state, beside_input, beside_output, seen_words[:, None], state[:, :0], state[:, :0])

    def _views(self, context: Tensor, spans: Tensor) -> list[Tensor]:
        return [mean_inside(context, spans)]

    def _embed(self, words: Tensor, encoded: Encoded) -> Tensor:
        return self.embedding(words) * self.config.embedding_size**0.5 + encoded.beside_input

    def _ground(self, outputs: Tensor, encoded: Encoded) -> Tensor:
        """Add what is seen of the event to `(events, n, embedding_size)` outputs."""
        return outputs + encoded.beside_output

    def _told(self, words: Tensor, encoded: Encoded) -> Tensor:
        """The part of `seen_words` that each word puts into the caption, and so needn't be said again."""
        seen = encoded.seen_words
        directions = F.normalize(self.embedding(words)[..., : seen.shape[-1]].detach(), dim=-1)
        return (directions * seen).sum(dim=-1, keepdim=True).relu() * directions

    def _logits(self, grounded: Tensor, unsaid: Tensor) -> Tensor:
        query = self.norm(grounded)
        if self.anchors:
            query = query + 2 * self.word_gate(query).sigmoid() * unsaid
        return F.linear(query, self.embedding.weight, self.word_bias.weight[:, 0])


class VanillaCaptioner(Captioner):
    config: VanillaCaptionerConfig

    def __init__(self, config: VanillaCaptionerConfig) -> None:
        super().__init__(config)
        self.post_init()


class AttentionCaptioner(Captioner):
    """Attends over the event's segments for each word, and also sees the context at both its ends."""

    config: AttentionCaptionerConfig

    def __init__(self, config: AttentionCaptionerConfig) -> None:
        super().__init__(config, context_views=3)
        self.part_encoder = nn.Linear(config.feature_dim, config.embedding_size)
        self.query = nn.Linear(config.embedding_size, config.embedding_size)
        self.post_init()

    def encode(self, features: Tensor, lengths: Tensor, context: Tensor, spans: Tensor) -> Encoded:
        video, start, end = spans[:, :, None].unbind(dim=1)
        count = (end - start).clamp(max=self.config.max_attended)
        place = torch.arange(int(count.max()) + 1, device=spans.device)
        bounds = start + place.minimum(count) * (end - start) // count
        parts = mean_between(running_sums(self.part_encoder(features)), video, bounds[:, :-1], bounds[:, 1:])
        encoded = super().encode(features, lengths, context, spans)
        return encoded._replace(parts=parts, real_parts=(place[:-1] < count)[:, None])

    def _views(self, context: Tensor, spans: Tensor) -> list[Tensor]:
        video, start, end = spans.unbind(dim=1)
        return [*super()._views(context, spans), context[video, start], context[video, end - 1]]

    def _ground(self, outputs: Tensor, encoded: Encoded) -> Tensor:
        parts = encoded.parts.to(outputs)
        attended = F.scaled_dot_product_attention(self.query(outputs), parts, parts, encoded.real_parts)
        return super()._ground(outputs, encoded) + attended


class TopicCaptioner(Captioner):
    """Gives the decoder the event's predicted topic probabilities with every word."""

    config: TopicCaptionerConfig

    def __init__(self, config: TopicCaptionerConfig) -> None:
        super().__init__(config)
        self.topic_predictor = nn.Linear(config.feature_dim, config.num_topics)
        self.topic_input = nn.Linear(config.num_topics, config.embedding_size, bias=False)
        self.post_init()

    def topic_logits(self, features: Tensor, spans: Tensor) -> Tensor:
        """`(events, num_topics)`."""
        return self.topic_predictor(rescale(mean_inside(features, spans)))

    def encode(self, features: Tensor, lengths: Tensor, context: Tensor, spans: Tensor) -> Encoded:
        # Adding a projection is concatenation followed by a linear layer, without the cost at every word.
        topics = self.topic_input(self.topic_logits(features, spans).softmax(dim=-1))
        encoded = super().encode(features, lengths, context, spans)
        scale = self.config.num_topics**0.5
        return encoded._replace(beside_input=encoded.beside_input + scale * topics[:, None])


class CaptionerDecoder:
    """One captioner as a `densecap_hf.decoding.Decoder`. An event's beams share its encoding."""

    def __init__(self, captioner: Captioner, encoded: Encoded) -> None:
        self.captioner = captioner
        self.encoded = encoded
        self.events = len(encoded.state)
        self.device = encoded.state.device
        self.state = [encoded.state.tanh(), encoded.state]
        self.unsaid = encoded.seen_words

    def step(self, words: Tensor) -> Tensor:
        model = self.captioner
        inputs = model._embed(words, self.encoded).flatten(0, 1)
        state = [part.expand(*words.shape, -1).flatten(0, 1).to(inputs) for part in self.state]
        # The cell is several times faster than the layer, which repacks its weights at every call on a CPU.
        weights = model.lstm.parameters()
        self.state = [part.unflatten(0, words.shape) for part in torch.lstm_cell(inputs, state, *weights)]
        self.unsaid = self.unsaid - model._told(words, self.encoded)
        grounded = model._ground(model.readout(self.state[0]), self.encoded)
        return model._logits(grounded, self.unsaid).float().softmax(dim=-1)

    def keep(self, events: Tensor, beams: Tensor) -> None:
        self.encoded = self.encoded.select(events)
        self.state = [part[events[:, None], beams] for part in self.state]
        self.unsaid = self.unsaid[events[:, None], beams]
