"""Small random models, for tests in which the captions' sense doesn't matter."""

import tempfile
from dataclasses import asdict

import torch
from videos import tiny_backbones

from densecap_hf.configuration import DenseCaptionConfig
from densecap_hf.features import describe_backbone
from densecap_hf.models import DenseCaptionModel
from densecap_hf.tokenization import EOS, build_tokenizer

WORDS = [
    "a",
    "the",
    "and",
    "he",
    "then",
    "man",
    "woman",
    "dog",
    "runs",
    "jumps",
    "sings",
    "red",
    "ball",
    "park",
]


def tiny_model(backbone=None, words=WORDS, seed=0, prototypes=0, **options):
    backbone = backbone or {"kind": "image", "name": None, "dim": 16}
    tokenizer = build_tokenizer(words)
    reads = {"feature_dim": backbone["dim"], "context_dim": 16}
    captioner = {
        **reads,
        "vocab_size": len(tokenizer),
        "embedding_size": 16,
        "hidden_size": 24,
        "dropout": 0.0,
        "num_prototypes": prototypes,
    }
    defaults = {"max_words": 6, "never_first": ["he", "then"], "never_last": ["a", "the", "and"]}
    config = DenseCaptionConfig(
        backbones=[backbone],
        context_config={
            "feature_dim": backbone["dim"],
            "hidden_size": 8,
            "concepts": words[-3:],
            "dropout": 0.0,
        },
        ranker_config={**reads, "hidden_size": 16},
        vanilla_config=dict(captioner),
        attention_config={**captioner, "max_attended": 4},
        topic_config={**captioner, "num_topics": 5},
        window_proportions=[0.1, 0.25, 0.5, 1.0],
        event_cost=1.0,
        **defaults | options,
    )
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        model = DenseCaptionModel(config).eval()
        for anchor in model.captioners.buffers():
            anchor.normal_(std=0.1)
    for member in model.captioners.values():
        member.word_bias.weight.data[EOS] = -1
    return model, tokenizer


def tiny_checkpoint(folder):
    """Save a checkpoint that carries a tiny image backbone; returns `folder`."""
    with tempfile.TemporaryDirectory() as backbones:
        backbone = describe_backbone("image", str(tiny_backbones(backbones)["image"]))
        model, tokenizer = tiny_model(asdict(backbone))
        model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder
