"""Turns a saved model into the folder of a model repository."""

import json
import shutil
from pathlib import Path
from typing import Any

from safetensors.torch import load_file

from densecap_hf.annotations import read_json
from densecap_hf.errors import CheckpointError
from densecap_hf.hub.bundled import SHIPPED_CHECKPOINT, bundled
from densecap_hf.hub.cards import with_loading_example, write_card
from densecap_hf.hub.parts import PARTS
from densecap_hf.hub.privacy import anonymised, is_local_path

REMOTE_MODULE = "modeling_densecap"
WEIGHTS, RECORD, CARD = "model.safetensors", "training.json", "README.md"
# A training run's folder also holds optimiser states and logs, which stay at home.
CHECKPOINT_FILES = ("*config.json", WEIGHTS, "tokenizer.json", "backbones/*/*", RECORD, CARD)


def copy_files(source: Path, target: Path, patterns: tuple[str, ...]) -> None:
    for file in (file for pattern in patterns for file in source.glob(pattern) if file.is_file()):
        copy = target / file.relative_to(source)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, copy)


def copy_checkpoint(source: Path, target: Path) -> None:
    copy_files(source, target, CHECKPOINT_FILES)


def check_checkpoint(folder: Path) -> None:
    for name in ("config.json", WEIGHTS):
        if not (folder / name).is_file():
            raise CheckpointError(f"{folder}: not a checkpoint's folder, as it has no {name}")


def save(saveable: Any, folder: Path) -> None:
    """Save a pipeline or a model. The card and record of the folder it came from go along while they hold."""
    saveable.save_pretrained(folder)
    origin = getattr(saveable, "model", saveable).name_or_path
    if origin and _weights_are_from(Path(origin), folder):
        copy_files(Path(origin), folder, (RECORD, CARD))


def finish(folder: Path, repo_id: str) -> None:
    """Add the card and what `trust_remote_code` loads, and take out the user's paths."""
    config = read_json(folder / "config.json")
    architecture = config["architectures"][0]
    for backbone in config.get("backbones") or []:
        if is_local_path(backbone["name"] or ""):
            raise CheckpointError(
                f"{backbone['name']}: the checkpoint names this backbone but doesn't hold it"
            )
    config["auto_map"] = {"AutoConfig": f"{REMOTE_MODULE}.Config", "AutoModel": f"{REMOTE_MODULE}.Model"}
    _write_json(folder / "config.json", config)
    (folder / f"{REMOTE_MODULE}.py").write_text(
        f"from densecap_hf import {architecture} as Model\n\nConfig = Model.config_class\n"
    )
    for file in (*folder.rglob("*config.json"), *folder.glob(RECORD)):
        _write_json(file, anonymised(read_json(file)))

    card, part = folder / CARD, PARTS[architecture]
    # The project's cards give measured results, which hold for no other weights.
    projects_card = bundled("model_cards") / f"{part.name}.md"
    if projects_card.exists() and _weights_are_from(SHIPPED_CHECKPOINT, folder, part.path):
        shutil.copyfile(projects_card, card)
    elif not card.exists():
        write_card(folder)
    is_pipeline = not part.path and (folder / "tokenizer.json").exists()
    card.write_text(with_loading_example(card.read_text("utf-8"), repo_id, is_pipeline), "utf-8")


def _write_json(path: Path, content: Any) -> None:
    path.write_text(json.dumps(content, indent=2) + "\n")


def _weights_are_from(origin: Path, folder: Path, submodule: str = "") -> bool:
    """Whether `folder` has the weights of the checkpoint `origin`, or of one of its submodules."""
    if not (origin / WEIGHTS).is_file():
        return False
    original, prefix = load_file(origin / WEIGHTS), f"{submodule}." if submodule else ""
    return all(
        prefix + name in original and tensor.float().equal(original[prefix + name].float())
        for name, tensor in load_file(folder / WEIGHTS).items()
    )
