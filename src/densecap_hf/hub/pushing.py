"""Uploading one model or checkpoint."""

import os
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from huggingface_hub import CommitInfo

from densecap_hf.hub import model_folder
from densecap_hf.hub.repository import Repository, full_repo_id


class Publishable:
    """For the pipeline and the models. The stock method drops nested folders and writes an empty card."""

    def push_to_hub(
        self, repo_id: str, *, private: bool | None = None, token: str | bool | None = None, **commit: Any
    ) -> CommitInfo:
        """Upload the weights with a card.

        Args:
            repo_id: `NAMESPACE/NAME`, or a name under the account that is logged in.
            private: For a new repository. The default is the namespace's own.
            token: The default is the one that `hf auth login` stored.
            commit: `revision`, `commit_message`, `commit_description` and `create_pr`, as in transformers.
        """
        return _push(partial(model_folder.save, self), repo_id, token, private=private, **commit)

    @classmethod
    def register_for_auto_class(cls, auto_class: object = None) -> None:
        """Does nothing, or every save after a load with `trust_remote_code` would copy source files."""


def publish_checkpoint(folder: str | os.PathLike[str], repo_id: str, private: bool = False) -> CommitInfo:
    """Upload the checkpoint in `folder`, and nothing else that lies there."""
    model_folder.check_checkpoint(Path(folder))
    return _push(partial(model_folder.copy_checkpoint, Path(folder)), repo_id, None, private=private)


def _push(
    write: Callable[[Path], None], repo_id: str, token: str | bool | None, **options: Any
) -> CommitInfo:
    repo_id = full_repo_id(repo_id, token)
    with tempfile.TemporaryDirectory() as name:
        write(Path(name))
        model_folder.finish(Path(name), repo_id)
        return Repository(repo_id, Path(name)).upload(token=token, **options)
