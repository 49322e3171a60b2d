"""The folders of all that `densecap publish` uploads."""

import html
import shutil
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from huggingface_hub import SpaceCard

from densecap_hf.hub import model_folder
from densecap_hf.hub.bundled import PACKAGE, bundled
from densecap_hf.hub.parts import PARTS
from densecap_hf.hub.repository import Repository

_TEXT_PAGE = '<!doctype html><meta charset="utf-8"><pre style="white-space:pre-wrap">{}</pre>'
_WITHOUT_CACHES = shutil.ignore_patterns("__pycache__", ".*")


def stage(captioner: Any, repo_id: str, root: Path, kinds: Collection[str] | None = None) -> list[Repository]:
    """Write each repository to `root/models/NAME` or `root/spaces/NAME`.

    `captioner` is a pipeline as it was loaded from a folder, whose files are published as they are.
    """
    model_folder.check_checkpoint(_source(captioner))
    writers = {"checkpoint": _checkpoint, "parts": _parts, "metrics": _metrics, "space": _space}
    chosen = [write for kind, write in writers.items() if not kinds or kind in kinds]
    return [repository for write in chosen for repository in write(captioner, repo_id, root)]


def _source(captioner: Any) -> Path:
    return Path(captioner.model.name_or_path)


def _repository(repo_id: str, root: Path, sdk: str | None = None) -> Repository:
    folder = root / ("spaces" if sdk else "models") / repo_id.split("/")[1]
    folder.mkdir(parents=True)
    return Repository(repo_id, folder, sdk)


def _checkpoint(captioner: Any, repo_id: str, root: Path) -> Iterator[Repository]:
    repository = _repository(repo_id, root)
    model_folder.copy_checkpoint(_source(captioner), repository.folder)
    model_folder.finish(repository.folder, repo_id)
    yield repository


def _parts(captioner: Any, repo_id: str, root: Path) -> Iterator[Repository]:
    for part in (part for part in PARTS.values() if part.path):
        repository = _repository(f"{repo_id}-{part.name}", root)
        captioner.model.get_submodule(part.path).save_pretrained(repository.folder)
        if part.path.startswith("captioners."):
            captioner.tokenizer.save_pretrained(repository.folder)
        model_folder.copy_files(_source(captioner), repository.folder, (model_folder.RECORD,))
        model_folder.finish(repository.folder, repository.repo_id)
        yield repository


def _metrics(_: Any, repo_id: str, root: Path) -> Iterator[Repository]:
    """`evaluate.load` looks in a Space, for a script of the Space's own name. A static one costs nothing."""
    for card_file in sorted((PACKAGE / "metrics" / "modules").glob("*/README.md")):
        module = card_file.parent
        repository = _repository(f"{repo_id}-{module.name.replace('_', '-')}", root, "static")
        shutil.copyfile(module / f"{module.name}.py", repository.folder / f"{repository.folder.name}.py")
        card = SpaceCard.load(card_file)
        card.data.sdk, card.data.app_file, card.data.sdk_version = "static", "index.html", None
        card.text += f'\n## Load from the Hub\n\n```python\nevaluate.load("{repository.repo_id}")\n```\n'
        card.save(repository.folder / "README.md")
        page = _TEXT_PAGE.format(html.escape(card.text))
        (repository.folder / "index.html").write_text(page, encoding="utf-8")
        yield repository


def _space(captioner: Any, repo_id: str, root: Path) -> Iterator[Repository]:
    """It carries the package, with this checkpoint as the default, so it needs no index and no token."""
    repository = _repository(f"{repo_id}-demo", root, "gradio")
    package = repository.folder / PACKAGE.name
    shutil.copytree(bundled("space"), repository.folder, ignore=_WITHOUT_CACHES, dirs_exist_ok=True)
    unused = shutil.ignore_patterns("__pycache__", ".*", "checkpoint", "space", "model_cards")
    shutil.copytree(PACKAGE, package, ignore=unused)
    model_folder.copy_checkpoint(_source(captioner), package / "checkpoint")
    model_folder.finish(package / "checkpoint", repo_id)
    (package / "checkpoint" / model_folder.CARD).unlink()  # It names a repository that may not be published.
    yield repository
