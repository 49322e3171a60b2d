"""A recipe, from its files to its checkpoint."""

import hashlib
import json
import logging
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, nullcontext
from pathlib import Path

import torch
from accelerate import Accelerator, InitProcessGroupKwargs
from transformers import PreTrainedTokenizerBase

from densecap_hf import hub
from densecap_hf.cli.processes import PATIENCE
from densecap_hf.configuration import CAPTIONERS
from densecap_hf.errors import InputError
from densecap_hf.metrics import Meteor
from densecap_hf.models import DenseCaptionModel
from densecap_hf.pipeline import load_pipeline
from training import building
from training.data.notices import listing
from training.export import export
from training.loop import Loop
from training.recipe import Recipe, Schedule, Stages
from training.sources import TrainingData, feature_settings, load_data
from training.stages.captioning import CaptionerStage
from training.stages.context import ContextStage
from training.stages.ranker import RankerStage
from training.stages.self_critical import Reward, SelfCriticalStage
from training.stages.stage import Stage
from training.stages.topics import TopicPredictorStage
from training.state import StageProgress, TrainingState

logger = logging.getLogger("training")

STAGES = tuple(Stages.model_fields)
_NEEDS = {
    "ranker": ["context"],
    "vanilla": ["context"],
    "attention": ["context"],
    "topic": ["context", "topic_predictor"],
    "scst": list(CAPTIONERS),
}
_STATE_FILE = "state.safetensors"


def train(recipe: Recipe, only: Sequence[str] | None = None) -> None:
    """Run the recipe's unfinished stages, or `only` those, and save the checkpoint if it is whole."""
    _check(recipe, only)
    accelerator = Accelerator(
        mixed_precision=recipe.mixed_precision,
        log_with=recipe.log_with or None,
        project_dir=recipe.work_folder / "logs",
        kwargs_handlers=[InitProcessGroupKwargs(timeout=PATIENCE)],
    )
    with listing(recipe.work_folder / "left_out.txt") if accelerator.is_main_process else nullcontext():
        model, tokenizer, data = _start(recipe, accelerator)
    state = TrainingState.open(recipe.work_folder / _STATE_FILE, _fingerprint(recipe, model, data))
    if state.tensors:
        model.load_state_dict(state.tensors["model"])
    accelerator.wait_for_everyone()
    accelerator.init_trackers(Path(recipe.output).name)
    loop = Loop(accelerator, recipe, data, state)
    for name, schedule, stage in _unfinished(recipe, only, state, model, tokenizer, data):
        loop.run(name, stage, schedule)

    if accelerator.is_main_process:
        if waiting := [name for name in STAGES if name != "scst" and not _is_ready(name, recipe, state)]:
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
    output = Path(recipe.output)
    if output.exists() and any(output.iterdir()) and not (recipe.work_folder / _STATE_FILE).exists():
        raise InputError(f"{output}: holds files that this run did not write; choose another output")


def _start(
    recipe: Recipe, accelerator: Accelerator
) -> tuple[DenseCaptionModel, PreTrainedTokenizerBase, TrainingData]:
    if recipe.init_from:
        loaded = load_pipeline(None if recipe.init_from == "default" else recipe.init_from, "cpu")
        model, settings = loaded.model, loaded.model.config.feature_settings
        if recipe.backbones:
            raise InputError('"init_from" brings its own backbones, so the recipe can\'t name "backbones"')
        topics = model.config.topic_config.num_topics
        data = load_data(recipe, settings, accelerator, topics, model.feature_mean.numpy())
        tokenizer = building.add_words(model, loaded.tokenizer, recipe.model, data.records)
    else:
        settings = feature_settings(recipe)
        data = load_data(recipe, settings, accelerator, recipe.model.topics)
        torch.manual_seed(recipe.seed)
        model, tokenizer = building.new_model(recipe.model, settings, data)
    if recipe.stages.ranker:
        model.config.window_proportions = building.window_proportions(data.records, recipe.model.windows)
    model.config.update(recipe.inference.model_dump(exclude_none=True))
    return model, tokenizer, data


def _fingerprint(recipe: Recipe, model: DenseCaptionModel, data: TrainingData) -> str:
    """Of what the run learns from, not of where it lies, so that a run can move to another machine."""
    events = [(record.video_id, record.spans.tolist(), record.references) for record in data.records]
    backbones = [
        (each["kind"], Path(each["name"] or "").name, each["dim"]) for each in model.config.backbones
    ]
    sizes = {key: list(tensor.shape) for key, tensor in model.state_dict().items()}
    return hashlib.sha256(json.dumps([recipe.seed, events, backbones, sizes]).encode()).hexdigest()


def _parts(name: str) -> list[str]:
    return [f"scst_{captioner}" for captioner in CAPTIONERS] if name == "scst" else [name]


def _is_ready(name: str, recipe: Recipe, state: TrainingState) -> bool:
    """Whether a stage's weights are trained: by this run, or else by the one that it started from."""
    return state.stages[name].finished if name in state.stages else bool(recipe.init_from)


def _unfinished(
    recipe: Recipe,
    only: Sequence[str] | None,
    state: TrainingState,
    model: DenseCaptionModel,
    tokenizer: PreTrainedTokenizerBase,
    data: TrainingData,
) -> Iterator[tuple[str, Schedule, Stage]]:
    for name in STAGES:
        if (schedule := getattr(recipe.stages, name)) is None or (only and name not in only):
            continue
        if unmet := [need for need in _NEEDS.get(name, []) if not _is_ready(need, recipe, state)]:
            raise InputError(f"the stage {name} needs {' and '.join(unmet)} to have run")
        with ExitStack() as stack:
            reward = None
            for part in _parts(name):
                if _begin(part, schedule, state).finished:
                    continue
                stage: Stage
                if name == "scst":
                    reward = reward or Reward(data.records, stack.enter_context(Meteor()), schedule)
                    stage = SelfCriticalStage(model, tokenizer, part.removeprefix("scst_"), reward)
                elif name in CAPTIONERS:
                    stage = CaptionerStage(model, tokenizer, name, schedule.references)
                else:
                    kinds = {
                        "context": ContextStage,
                        "ranker": RankerStage,
                        "topic_predictor": TopicPredictorStage,
                    }
                    stage = kinds[name](model)
                yield part, schedule, stage


def _begin(name: str, schedule: Schedule, state: TrainingState) -> StageProgress:
    if name not in state.stages and (
        running := [key for key, each in state.stages.items() if not each.finished]
    ):
        raise InputError(f"{state.path}: the stage {running[0]} was interrupted; finish it before {name}")
    progress = state.stages.setdefault(name, StageProgress(schedule.model_dump()))
    if progress.settings != schedule.model_dump():
        raise InputError(
            f"{state.path}: the stage {name} began with other settings; "
            'put them back, or train on with "init_from" and another output'
        )
    return progress
