"""The model and tokenizer that a run starts from: new ones, or a checkpoint's with the new words added."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any, cast

import numpy as np
import torch
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS
from transformers import PreTrainedTokenizerBase

from densecap_hf.configuration import CAPTIONERS, DenseCaptionConfig
from densecap_hf.models import DenseCaptionModel
from densecap_hf.models.captioners import Captioner
from densecap_hf.proposals import fit_window_proportions
from densecap_hf.segments import FeatureSettings
from densecap_hf.tokenization import build_tokenizer, common_words
from training.corpus import Record
from training.recipe import ModelSizes
from training.sources import TrainingData


def new_model(
    sizes: ModelSizes, settings: FeatureSettings, data: TrainingData, seed: int
) -> tuple[DenseCaptionModel, PreTrainedTokenizerBase]:
    words = _words(data.records, sizes)
    tokenizer = build_tokenizer(words)
    concepts = [word for word in words if word not in ENGLISH_STOP_WORDS][: sizes.concepts] or words[:1]
    reads = {"feature_dim": settings.dim, "context_dim": 2 * sizes.context}
    captioner = reads | {
        "vocab_size": len(tokenizer),
        "embedding_size": sizes.embedding,
        "hidden_size": sizes.decoder,
        "dropout": sizes.dropout,
        "num_prototypes": data.space.prototypes if data.space else 0,
    }
    context = {"feature_dim": settings.dim, "hidden_size": sizes.context, "dropout": sizes.dropout}
    config = DenseCaptionConfig(
        backbones=[asdict(backbone) for backbone in settings.backbones],
        segment_seconds=settings.segment_seconds,
        context_config=context | {"concepts": concepts},
        ranker_config=reads | {"hidden_size": sizes.ranker},
        vanilla_config=dict(captioner),
        attention_config=captioner | {"max_attended": sizes.max_attended},
        topic_config=captioner | {"num_topics": sizes.topics},
    )
    model = DenseCaptionModel(config)
    model.feature_mean.copy_(torch.from_numpy(data.feature_mean))
    if data.space and data.space.prototypes:
        for number, name in enumerate(CAPTIONERS):
            data.space.anchor(cast(Captioner, model.captioners[name]), tokenizer.get_vocab(), seed + number)
    return model, tokenizer


@torch.no_grad()
def add_words(
    model: DenseCaptionModel, tokenizer: PreTrainedTokenizerBase, sizes: ModelSizes, records: Sequence[Record]
) -> PreTrainedTokenizerBase:
    """Grow the captioners to the records' words, and return the tokenizer that has them."""
    known = tokenizer.convert_ids_to_tokens(range(len(tokenizer)))
    grown = build_tokenizer([*known, *_words(records, sizes)])
    random = torch.Generator().manual_seed(0)
    captioner: Any
    for captioner in model.captioners.values():
        for table in (captioner.embedding, captioner.word_bias):
            # Near the mean word, they leave what the model says as it is. All alike, they'd be slow to part.
            noise = torch.randn(len(grown) - len(known), table.embedding_dim, generator=random)
            added = table.weight.mean(dim=0) + noise * table.weight.std(dim=0) / 2
            table.weight = torch.nn.Parameter(torch.cat([table.weight, added]))
            table.num_embeddings = captioner.config.vocab_size = len(grown)
    return grown


def window_proportions(records: Sequence[Record], count: int) -> list[float]:
    """Whole clips of unknown length say nothing of events' lengths, so they count only if alone."""
    shares = [np.diff(record.spans)[:, 0] / record.duration for record in records if record.duration > 0]
    return fit_window_proportions(np.concatenate(shares) if shares else [1.0], count)


def _words(records: Sequence[Record], sizes: ModelSizes) -> list[str]:
    sentences = (text.split() for record in records for event in record.references for text in event)
    return common_words(sentences, sizes.min_word_count)[: sizes.vocabulary]
