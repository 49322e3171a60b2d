"""A folder that is to become a Hub repository, and its upload."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from huggingface_hub import CommitInfo, HfApi
from huggingface_hub.errors import HfHubHTTPError, HFValidationError, LocalTokenNotFoundError
from huggingface_hub.utils import httpx, validate_repo_id

from densecap_hf.errors import InputError

# What an earlier upload of ours may have left, and would be wrong beside the new files.
REPLACED = ["training.json", "backbones/*", "densecap_hf/*"]


@dataclass(frozen=True)
class Repository:
    """A model repository, or a Space if it has an `sdk`."""

    repo_id: str
    folder: Path
    sdk: str | None = None

    def upload(
        self,
        *,
        private: bool | None = None,
        token: str | bool | None = None,
        revision: str | None = None,
        commit_message: str | None = None,
        commit_description: str | None = None,
        create_pr: bool = False,
    ) -> CommitInfo:
        """Create the repository and the branch `revision` if need be, and commit the folder."""
        api, repo_type = HfApi(token=token), "space" if self.sdk else "model"
        with _explaining(self.repo_id):
            api.create_repo(
                self.repo_id, repo_type=repo_type, space_sdk=self.sdk, private=private, exist_ok=True
            )
            if revision and not revision.startswith("refs/pr/"):
                api.create_branch(self.repo_id, repo_type=repo_type, branch=revision, exist_ok=True)
            return api.upload_folder(
                repo_id=self.repo_id,
                repo_type=repo_type,
                folder_path=self.folder,
                revision=revision,
                commit_message=commit_message or "Upload with densecap-hf",
                commit_description=commit_description,
                create_pr=create_pr,
                delete_patterns=REPLACED,
            )


def full_repo_id(repo_id: str, token: str | bool | None = None) -> str:
    """`NAMESPACE/NAME`. A bare name goes under the account that is logged in."""
    with _explaining(repo_id):
        validate_repo_id(repo_id)
        return repo_id if "/" in repo_id else f"{HfApi(token=token).whoami()['name']}/{repo_id}"


@contextmanager
def _explaining(repo_id: str) -> Iterator[None]:
    log_in = "log in with `hf auth login` and a token that may write there"
    try:
        yield
    except HFValidationError as error:
        raise InputError(f"{repo_id}: not a repository's name; write NAME or NAMESPACE/NAME") from error
    except LocalTokenNotFoundError as error:
        raise InputError(f"{repo_id}: no account to put it under; {log_in}") from error
    except HfHubHTTPError as error:
        status = error.response.status_code
        advice = f"; {log_in}" if status in (401, 403) else ""
        cause = " ".join((error.server_message or error.response.reason_phrase).split())
        raise InputError(f"{repo_id}: the Hub refused ({status}, {cause}){advice}") from error
    except httpx.TransportError as error:
        raise InputError(f"{repo_id}: the Hub can't be reached: {error}") from error
    except ValueError as error:  # Such as a card whose metadata the Hub rejects.
        raise InputError(f"{repo_id}: {' '.join(str(error).split())}") from error
