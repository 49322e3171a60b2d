"""The models that can be published, by the class name that a saved config gives."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Part:
    """`name` ends its repository's name and names its card; `path` leads to it within the full model."""

    name: str
    path: str
    title: str
    summary: str


PARTS = {
    "DenseCaptionModel": Part(
        "full-model",
        "",
        "Dense video captioner",
        "Finds the events in a video and writes a sentence for each.",
    ),
    "ContextEncoder": Part(
        "context",
        "context",
        "Context encoder",
        "A bidirectional LSTM that gives each segment of a video the context of the whole.",
    ),
    "ProposalRanker": Part(
        "ranker", "ranker", "Proposal ranker", "Scores how likely a span of a video is to be an event."
    ),
    "VanillaCaptioner": Part(
        "vanilla-captioner",
        "captioners.vanilla",
        "Vanilla captioner",
        "Writes a sentence from an event's mean features and its context.",
    ),
    "AttentionCaptioner": Part(
        "attention-captioner",
        "captioners.attention",
        "Attention captioner",
        "Writes a sentence for an event, attending over its segments for each word.",
    ),
    "TopicCaptioner": Part(
        "topic-captioner",
        "captioners.topic",
        "Topic captioner",
        "Writes a sentence for an event, guided by the topic that it predicts for it.",
    ),
}
