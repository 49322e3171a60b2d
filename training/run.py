"""A recipe, from its files to its checkpoint."""

import hashlib
import json
import logging
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import torch
from accelerate import Accelerator, InitProcessGroupKwargs
from accelerate.tracking import get_available_trackers
from transformers import PreTrainedTokenizerBase

from densecap_hf import hub
from densecap_hf.cli.processes import PATIENCE
from densecap_hf.errors import InputError
from densecap_hf.models import DenseCaptionModel
from densecap_hf.pipeline import load_pipeline
from training import building
from training.data.fingerprints import backbone_fingerprint
from training.data.notices import listing
from training.export import export
from training.loop import Loop
from training.plan import STAGES, is_ready, unfinished
from training.recipe import Recipe, Simulation
from training.sources import TrainingData, feature_settings, load_data
from training.state import TrainingState

logger = logging.getLogger("training")

_STATE_FILE = "state.safetensors"


def train(recipe: Recipe, only: Sequence[str] | None = None, restart: bool = False) -> None:
    """Run the recipe's unfinished stages, or `only` those, and save the checkpoint if it is whole.

    With `restart`, an interrupted stage begins again instead of resuming.
    """
    _check(recipe, only)
    accelerator = Accelerator(
        # Unless told that they are on the CPU, several processes would each run as if alone.
        cpu=not torch.accelerator.is_available(),
        mixed_precision=recipe.mixed_precision,
        log_with=recipe.log_with or None,
        project_dir=recipe.work_folder / "logs",
        kwargs_handlers=[InitProcessGroupKwargs(timeout=PATIENCE)],
    )
    if not accelerator.is_main_process:
        logger.setLevel(logging.ERROR)
    with listing(recipe.work_folder / "left_out.txt") if accelerator.is_main_process else nullcontext():
        model, tokenizer, data = start(recipe, accelerator)
    path = recipe.work_folder / _STATE_FILE
    state = TrainingState.open(path, _fingerprint(recipe, model, data), _conditions(recipe, model))
    if restart:
        state.rewind()
    if state.tensors:
        model.load_state_dict(state.tensors["model"])
    accelerator.wait_for_everyone()
    accelerator.init_trackers(Path(recipe.output).name)
    loop = Loop(accelerator, recipe, data, state)
    for name, schedule, stage in unfinished(recipe, only, state, model, tokenizer, data):
        loop.run(name, stage, schedule)

    if accelerator.is_main_process:
        if waiting := [name for name in STAGES if name != "scst" and not is_ready(name, recipe, state)]:
            logger.info("no checkpoint yet, as these stages are still to run: %s", ", ".join(waiting))
        else:
            export(model, tokenizer, recipe, data, state)
            logger.info("saved %s", recipe.output)
            if recipe.push_to_hub:
                hub.publish_checkpoint(recipe.output, recipe.push_to_hub, recipe.private)
    accelerator.end_training()


def _check(recipe: Recipe, only: Sequence[str] | None) -> None:
    absent = [name for name in STAGES if getattr(recipe.stages, name) is None]
    if asked := [name for name in only or () if name in absent]:
        raise InputError(f"the recipe leaves out the stage {asked[0]}")
    if not recipe.init_from and (needed := [name for name in absent if name != "scst"]):
        raise InputError(f'stages.{needed[0]}: a checkpoint needs it, unless it starts from "init_from"')
    installed = sorted(map(str, get_available_trackers()))
    if missing := [name for name in recipe.log_with if name not in (*installed, "all")]:
        # Accelerate would train on without it, and log nothing.
        raise InputError(f"log_with: {missing[0]!r} is not among the installed trackers, {installed}")
    output = Path(recipe.output)
    if output.is_file():
        raise InputError(f"{output}: is a file, and the output is a folder")
    if output.exists() and any(output.iterdir()) and not (recipe.work_folder / _STATE_FILE).exists():
        raise InputError(f"{output}: holds files that this run did not write; choose another output")


def start(
    recipe: Recipe, accelerator: Accelerator
) -> tuple[DenseCaptionModel, PreTrainedTokenizerBase, TrainingData]:
    """The model and tokenizer before any stage, and the data."""
    if recipe.init_from:
        loaded = load_pipeline(None if recipe.init_from == "default" else recipe.init_from, "cpu")
        model, settings = loaded.model, loaded.model.config.feature_settings
        if recipe.backbones:
            raise InputError('"init_from" brings its own backbones, so the recipe can\'t name "backbones"')
        # New words have no vectors, so captions made of them would be doubted and replaced.
        model.set_grounding(None)
        topics = model.config.topic_config.num_topics
        data = load_data(recipe, settings, accelerator, topics, model.feature_mean.numpy())
        tokenizer = building.add_words(model, loaded.tokenizer, recipe.model, data.records)
    else:
        settings = feature_settings(recipe)
        data = load_data(recipe, settings, accelerator, recipe.model.topics)
        torch.manual_seed(recipe.seed)
        model, tokenizer = building.new_model(recipe.model, settings, data, recipe.seed)
    if recipe.stages.ranker:
        model.config.window_proportions = building.window_proportions(data.records, recipe.model.windows)
    model.config.update(recipe.inference.model_dump(mode="json", exclude_none=True))
    return model, tokenizer, data


def _fingerprint(recipe: Recipe, model: DenseCaptionModel, data: TrainingData) -> str:
    """Of what the run learns from, not of where it lies, so that a run can move to another machine."""
    events = [(record.video_id, record.spans.tolist(), record.references) for record in data.records]
    backbones = [
        (each["kind"], Path(each["name"] or "").name, each["dim"]) for each in model.config.backbones
    ]
    sizes = {key: list(tensor.shape) for key, tensor in model.state_dict().items()}
    return hashlib.sha256(json.dumps([recipe.seed, events, backbones, sizes]).encode()).hexdigest()


def _conditions(recipe: Recipe, model: DenseCaptionModel) -> dict[str, Any]:
    settings, initial = model.config.feature_settings, hashlib.sha256()
    for tensor in model.state_dict().values() if recipe.init_from else ():
        initial.update(tensor.cpu().numpy().tobytes())
    keys: dict[str, Any] = {"repeats": True, "simulation": set(Simulation.model_fields) - {"embeddings"}}
    return {
        "backbones": [backbone_fingerprint(backbone) for backbone in settings.backbones],
        "segment_seconds": settings.segment_seconds,
        "init_from": initial.hexdigest(),
        "model": recipe.model.model_dump(),
        "data": [source.model_dump(include=keys) for source in recipe.data],
        "calibration": recipe.calibration and recipe.calibration.count,
    }
