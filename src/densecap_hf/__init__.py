"""Dense video captioning. Importing the package registers the pipeline task and the Auto classes."""

import sys

from densecap_hf.errors import BatchError, CheckpointError, DenseCapError, InputError, VideoError

__all__ = [
    "AttentionCaptioner",
    "BatchError",
    "CheckpointError",
    "ContextEncoder",
    "DenseCapError",
    "DenseCaptionConfig",
    "DenseCaptionModel",
    "DenseCaptionPipeline",
    "I3DModel",
    "InputError",
    "ProposalRanker",
    "TopicCaptioner",
    "VGGishModel",
    "VanillaCaptioner",
    "VideoError",
]

# The command line imports torch only when it captions, so that its help and its scores start at once.
if "_densecap_launcher" not in sys.modules:
    from densecap_hf.backbones import I3DModel, VGGishModel
    from densecap_hf.configuration import DenseCaptionConfig
    from densecap_hf.models import (
        AttentionCaptioner,
        ContextEncoder,
        DenseCaptionModel,
        ProposalRanker,
        TopicCaptioner,
        VanillaCaptioner,
    )
    from densecap_hf.pipeline import DenseCaptionPipeline
