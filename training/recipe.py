"""A recipe is the whole description of a run. docs/training.md explains each key."""

import json
import re
from collections.abc import Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    model_validator,
)

from densecap_hf.annotations import read_json
from densecap_hf.errors import InputError
from densecap_hf.segments import SEGMENT_SECONDS
from training.data.annotations import AnnotationSource

Share = Annotated[float, Field(ge=0, lt=1)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Simulation(Section):
    """Features made from the captions. Noise is measured against a caption's embedding, of length one."""

    embeddings: str | None = None
    stitch: PositiveInt = 1
    typical: NonNegativeInt = 0
    takes: PositiveInt = 4
    borrowed: float = Field(0.0, ge=0, lt=1)
    prototypes: NonNegativeInt = 0
    event_weight: NonNegativeFloat = 1.0
    video_weight: NonNegativeFloat = 0.0
    noise: NonNegativeFloat = 2.0


class Source(Section):
    name: str = "data"
    annotations: AnnotationSource
    videos: str | None = None
    features: str | None = None
    simulation: Simulation | None = None
    repeats: PositiveInt = 1

    @model_validator(mode="after")
    def _has_features(self) -> Self:
        if bool(self.videos or self.features) == bool(self.simulation):
            raise ValueError('give "videos", "features" or both, or else "simulation"')
        return self


class Calibration(Section):
    """The real videos, the first `count` by name, whose mean frame is subtracted from every frame."""

    videos: str
    count: PositiveInt = 100


class ModelSizes(Section):
    vocabulary: PositiveInt = 10_000
    min_word_count: PositiveInt = 1
    concepts: PositiveInt = 1000
    topics: PositiveInt = 200
    windows: PositiveInt = 20
    context: PositiveInt = 256
    ranker: PositiveInt = 256
    embedding: PositiveInt = 512
    decoder: PositiveInt = 512
    max_attended: PositiveInt = 32
    dropout: Share = 0.3


class Inference(Section):
    """Fields of `DenseCaptionConfig`. One left out keeps its default, or its value in `init_from`."""

    max_words: PositiveInt | None = None
    length_penalty: NonNegativeFloat | None = None
    never_first: list[str] | None = None
    never_last: list[str] | None = None
    never: list[str] | None = None
    never_after: dict[str, re.Pattern[str]] | None = None
    chapter_seconds: PositiveFloat | None = None
    event_cost: NonNegativeFloat | None = None
    event_cost_per_second: NonNegativeFloat | None = None


class Schedule(Section):
    epochs: PositiveFloat = 10
    batch_size: PositiveInt = 32
    learning_rate: PositiveFloat = 1e-3
    weight_decay: NonNegativeFloat = 0.01


class CaptionSchedule(Schedule):
    references: PositiveInt = 5


class SelfCriticalSchedule(Schedule):
    epochs: PositiveFloat = 2
    learning_rate: PositiveFloat = 5e-5
    samples: PositiveInt = 4
    temperature: PositiveFloat = 0.5
    cider_weight: NonNegativeFloat = 1.0
    meteor_weight: NonNegativeFloat = 1.0
    meteor_references: PositiveInt = 3
    cross_entropy_weight: NonNegativeFloat = 0.05


class Stages(Section):
    """In the order in which they run. `null` leaves one out."""

    context: Schedule | None = Schedule()
    ranker: Schedule | None = Schedule()
    topic_predictor: Schedule | None = Schedule()
    vanilla: CaptionSchedule | None = CaptionSchedule()
    attention: CaptionSchedule | None = CaptionSchedule()
    topic: CaptionSchedule | None = CaptionSchedule()
    scst: SelfCriticalSchedule | None = SelfCriticalSchedule()


class Recipe(Section):
    output: str
    work: str | None = None
    seed: NonNegativeInt = 0
    init_from: str | None = None
    backbones: dict[Literal["image", "motion", "audio"], str | None] = Field(default_factory=dict)
    segment_seconds: PositiveFloat = SEGMENT_SECONDS
    data: list[Source] = Field(min_length=1)
    calibration: Calibration | None = None
    model: ModelSizes = ModelSizes()
    inference: Inference = Inference()
    stages: Stages = Stages()
    mixed_precision: Literal["no", "fp16", "bf16"] | None = None
    loader_threads: PositiveInt = 2
    save_every: PositiveInt = 200
    log_with: list[str] = Field(default_factory=list)
    half_precision_weights: bool = False
    push_to_hub: str | None = None
    private: bool = False

    @property
    def work_folder(self) -> Path:
        """For the training state, feature stores and logs, which don't belong in a checkpoint."""
        return Path(self.work or f"{Path(self.output).absolute()}-work")


def load_recipe(path: str | Path, overrides: Sequence[str] = ()) -> Recipe:
    """An override is `dotted.key=value`, with the value as JSON or else as plain text."""
    content = read_json(path)
    for override in overrides:
        _override(content, override)
    try:
        return Recipe.model_validate(content)
    except ValidationError as error:
        raise InputError(f"{path}: {'; '.join(map(_explain, error.errors()[:3]))}") from None


def _override(content: Any, override: str) -> None:
    dotted, equals, text = override.partition("=")
    if not equals:
        raise InputError(f"--set {override}: expected KEY=VALUE")
    try:
        value = json.loads(text)
    except ValueError:
        value = text
    *parents, last = (int(key) if key.isdecimal() else key for key in dotted.split("."))
    try:
        for key in parents:
            content = content[key] if isinstance(key, int) else content.setdefault(key, {})
        content[last] = value
    except LookupError, TypeError, AttributeError:
        raise InputError(f"--set {override}: the recipe has no place {dotted}") from None


def _explain(error: Any) -> str:
    place = ".".join(map(str, error["loc"])) or "the recipe"
    if error["type"] not in ("extra_forbidden", "unexpected_keyword_argument"):
        return f"{place}: {error['msg'].removeprefix('Value error, ')}"
    keys = {key for part in Recipe.model_json_schema()["$defs"].values() for key in part["properties"]}
    written = error["loc"][-1]
    close = get_close_matches(str(written).lower(), sorted({*keys, *Recipe.model_fields} - {written}), n=1)
    return f"{place}: unknown key" + (f" (did you mean {close[0]!r}?)" if close else "")
