"""Publishing to the Hugging Face Hub: cards, repositories' folders, and their upload."""

from densecap_hf.hub.cards import write_card
from densecap_hf.hub.pushing import Publishable, publish_checkpoint
from densecap_hf.hub.repository import Repository, full_repo_id
from densecap_hf.hub.staging import stage

__all__ = ["Publishable", "Repository", "full_repo_id", "publish_checkpoint", "stage", "write_card"]
