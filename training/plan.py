"""Which stages a run has still to do, in their order."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack

from transformers import PreTrainedTokenizerBase

from densecap_hf.configuration import CAPTIONERS
from densecap_hf.errors import InputError
from densecap_hf.metrics import Meteor
from densecap_hf.models import DenseCaptionModel
from training.recipe import Recipe, Schedule, Stages
from training.sources import TrainingData
from training.stages.captioning import CaptionerStage
from training.stages.context import ContextStage
from training.stages.ranker import RankerStage
from training.stages.self_critical import Reward, SelfCriticalStage
from training.stages.stage import Stage
from training.stages.topics import TopicPredictorStage
from training.state import StageProgress, TrainingState

STAGES = tuple(Stages.model_fields)
_NEEDS = {
    "ranker": ["context"],
    "vanilla": ["context"],
    "attention": ["context"],
    "topic": ["context", "topic_predictor"],
    "scst": list(CAPTIONERS),
}


def _parts(name: str) -> list[str]:
    return [f"scst_{captioner}" for captioner in CAPTIONERS] if name == "scst" else [name]


def is_ready(name: str, recipe: Recipe, state: TrainingState) -> bool:
    """Whether a stage's weights are trained: by this run, or else by the one that it started from."""
    return state.stages[name].finished if name in state.stages else bool(recipe.init_from)


def unfinished(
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
        if unmet := [need for need in _NEEDS.get(name, []) if not is_ready(need, recipe, state)]:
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
            f"{state.path}: the stage {name} began with other settings; put them back, or "
            + ('train on with "init_from" and another output' if progress.finished else "add --restart")
        )
    return progress
