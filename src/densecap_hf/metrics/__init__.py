"""The official evaluators' metrics, and the rewards of self-critical training. Nothing here imports torch."""

from densecap_hf.metrics.cider import CiderD
from densecap_hf.metrics.evaluate_support import module_path
from densecap_hf.metrics.meteor import Meteor
from densecap_hf.metrics.proposals import proposal_scores
from densecap_hf.metrics.ptb import tokenize
from densecap_hf.metrics.report import Report
from densecap_hf.metrics.scorer import Scorer

__all__ = ["CiderD", "Meteor", "Report", "Scorer", "module_path", "proposal_scores", "tokenize"]
