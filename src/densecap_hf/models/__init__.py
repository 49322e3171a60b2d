"""The models of the method.

They share these arguments:

- `features`: `(videos, segments, feature_dim)`, from `DenseCaptionModel.normalize`, padded at the end.
- `lengths`: `(videos,)`, each video's number of segments.
- `context`: `(videos, segments, context_dim)`, from `ContextEncoder`.
- `spans`: `(events, 3)`: an event's video, its first segment, and the segment after its last.

A `loss` is the mean over the labels given.
"""

from transformers import AutoConfig, AutoModel

from densecap_hf.models.captioners import AttentionCaptioner, TopicCaptioner, VanillaCaptioner
from densecap_hf.models.context import ContextEncoder
from densecap_hf.models.dense import DenseCaptionModel
from densecap_hf.models.ranker import ProposalRanker

__all__ = [
    "AttentionCaptioner",
    "ContextEncoder",
    "DenseCaptionModel",
    "ProposalRanker",
    "TopicCaptioner",
    "VanillaCaptioner",
]

for _model in (globals()[name] for name in __all__):
    AutoConfig.register(_model.config_class.model_type, _model.config_class)
    AutoModel.register(_model.config_class, _model)
