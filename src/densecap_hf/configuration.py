"""Each model's config. A checkpoint's `config.json` is a `DenseCaptionConfig`, which holds the others."""

import os
from dataclasses import field
from typing import Any

from transformers import PreTrainedConfig

from densecap_hf.errors import CheckpointError
from densecap_hf.segments import SEGMENT_SECONDS, Backbone, FeatureSettings

FORMAT_VERSION = 1
CAPTIONERS = ("vanilla", "attention", "topic")


def _check_version(fields: dict[str, Any], name: object) -> None:
    if (version := fields.get("format_version", FORMAT_VERSION)) > FORMAT_VERSION:
        raise CheckpointError(
            f"{name}: the checkpoint has format {version}, and this release reads up to {FORMAT_VERSION}; "
            "upgrade densecap-hf"
        )


class VersionedConfig(PreTrainedConfig):
    format_version: int = FORMAT_VERSION

    @classmethod
    def get_config_dict(cls, name: str | os.PathLike[str], **kwargs: Any) -> tuple[dict[str, Any], Any]:
        fields, unused = super().get_config_dict(name, **kwargs)
        _check_version(fields, name)
        return fields, unused

    @classmethod
    def from_dict(cls, fields: dict[str, Any], **kwargs: Any) -> Any:
        # The Auto classes read the file themselves, and come in here.
        _check_version(fields, kwargs.get("name_or_path", "config.json"))
        return super().from_dict(fields, **kwargs)

    @classmethod
    def register_for_auto_class(cls, auto_class: object = None) -> None:
        """Does nothing, or every save after a load with `trust_remote_code` would copy this file."""


class ContextConfig(VersionedConfig):
    """`hidden_size` is one direction's, so the context features have twice as many dimensions."""

    model_type = "densecap_context"

    feature_dim: int = 768
    hidden_size: int = 256
    concepts: list[str] = field(default_factory=list)
    dropout: float = 0.1


class RankerConfig(VersionedConfig):
    model_type = "densecap_ranker"

    feature_dim: int = 768
    context_dim: int = 512
    hidden_size: int = 256


class CaptionerConfig(VersionedConfig):
    """With `num_prototypes` above 0, the captioner reads pictures through `Anchors`."""

    feature_dim: int = 768
    context_dim: int = 512
    vocab_size: int = 10_000
    embedding_size: int = 512
    hidden_size: int = 512
    dropout: float = 0.3
    num_prototypes: int = 0


class VanillaCaptionerConfig(CaptionerConfig):
    model_type = "densecap_vanilla_captioner"


class AttentionCaptionerConfig(CaptionerConfig):
    """An event of more than `max_attended` segments is attended to in that many equal parts."""

    model_type = "densecap_attention_captioner"

    max_attended: int = 32


class TopicCaptionerConfig(CaptionerConfig):
    model_type = "densecap_topic_captioner"

    num_topics: int = 200


class DenseCaptionConfig(VersionedConfig):
    """The whole system.

    Attributes:
        backbones: The fields of each `Backbone`, in the order in which their features are joined.
        window_proportions: The candidate windows' lengths, as shares of the video.
        length_penalty: From 0, the most probable caption, to 1, the most probable words on average.
        never_first: Words that no caption opens with.
        never_last: Words that no caption ends with.
        never: Words that no caption holds.
        never_after: For some words, a regular expression for the openings of those that can't come next.
        has_grounding: Whether the model holds a `Grounding`, which training from text gives it.
        chapter_seconds: A story is told in chapters of at most this length, each read as a video.
        event_cost: How much of the features' scatter a story's event must explain to be worth having,
        event_cost_per_second: and how much more for each second of its chapter.
    """

    model_type = "densecap"
    sub_configs_defaults = {  # noqa: RUF012 (an annotation would make it a field)
        "context_config": ContextConfig,
        "ranker_config": RankerConfig,
        "vanilla_config": VanillaCaptionerConfig,
        "attention_config": AttentionCaptionerConfig,
        "topic_config": TopicCaptionerConfig,
    }

    context_config: Any = None
    ranker_config: Any = None
    vanilla_config: Any = None
    attention_config: Any = None
    topic_config: Any = None

    backbones: list[dict[str, Any]] = field(default_factory=list)
    segment_seconds: float = SEGMENT_SECONDS
    window_proportions: list[float] = field(default_factory=lambda: [1.0])
    proposal_threshold: float = 0.5
    beam_size: int = 5
    length_penalty: float = 0.7
    max_words: int = 30
    never_first: list[str] = field(default_factory=list)
    never_last: list[str] = field(default_factory=list)
    never: list[str] = field(default_factory=list)
    never_after: dict[str, str] = field(default_factory=dict)
    has_grounding: bool = False
    chapter_seconds: float = 240.0
    event_cost: float = 1.75
    event_cost_per_second: float = 0.005

    @property
    def feature_settings(self) -> FeatureSettings:
        return FeatureSettings(tuple(Backbone(**fields) for fields in self.backbones), self.segment_seconds)
