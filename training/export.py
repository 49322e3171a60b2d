"""Writing a run's checkpoint: weights, tokenizer, a record of the run, and a card."""

import json
import tempfile
from pathlib import Path
from typing import Any

import torch
from transformers import PreTrainedTokenizerBase

from densecap_hf import hub
from densecap_hf.models import DenseCaptionModel
from training.recipe import Recipe
from training.sources import TrainingData
from training.state import TrainingState

# What the checkpoint's readers have no use for: places on this machine, and accounts.
_PRIVATE: dict[str, Any] = {
    "output": True,
    "work": True,
    "init_from": True,
    "backbones": True,
    "push_to_hub": True,
    "calibration": {"videos"},
    "data": {
        "__all__": {"annotations": True, "videos": True, "features": True, "simulation": {"embeddings"}}
    },
}


def export(
    model: DenseCaptionModel,
    tokenizer: PreTrainedTokenizerBase,
    recipe: Recipe,
    data: TrainingData,
    state: TrainingState,
) -> None:
    record = {
        "recipe": recipe.model_dump(mode="json", exclude=_PRIVATE),
        "fine_tuned": bool(recipe.init_from),
        "data": data.summary,
        "simulated_features": any(source.simulation for source in recipe.data),
        "scores": {name: progress.figures for name, progress in state.stages.items() if progress.finished},
    }
    if data.space:
        model.set_grounding(data.space.grounding(tokenizer.get_vocab()))
    dtype = torch.float16 if recipe.half_precision_weights else torch.float32
    weights = {
        key: tensor.to("cpu", dtype if tensor.is_floating_point() else None)
        for key, tensor in model.state_dict().items()
    }
    output = Path(recipe.output)
    output.mkdir(parents=True, exist_ok=True)
    # Files are moved in when all are written, so an interruption leaves an earlier checkpoint usable.
    with tempfile.TemporaryDirectory(dir=output, prefix=".") as folder:
        model.save_pretrained(folder, state_dict=weights)
        tokenizer.save_pretrained(folder)
        Path(folder, "training.json").write_text(json.dumps(record, indent=2) + "\n")
        hub.write_card(folder)
        for file in [path for path in Path(folder).rglob("*") if path.is_file()]:
            target = output / file.relative_to(folder)
            target.parent.mkdir(parents=True, exist_ok=True)
            file.replace(target)
