"""A recipe's data, ready to train on: annotations loaded, and features extracted or simulated."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from accelerate import Accelerator
from datasets import Dataset, DatasetDict
from numpy.typing import NDArray

from densecap_hf.errors import InputError
from densecap_hf.features import describe_backbone
from densecap_hf.models.dense import unit_length
from densecap_hf.segments import FeatureSettings
from training.corpus import NO_TOPIC, Corpus, Record, StoredCorpus, to_records
from training.data.annotations import load_annotations
from training.data.extraction import KINDS, extract_folder, videos_by_id
from training.data.joining import join
from training.data.store import FeatureStore
from training.data.topics import cluster_topics
from training.recipe import Recipe
from training.simulation.anchoring import CaptionSpace
from training.simulation.building import Studio
from training.simulation.text_encoder import TextEncoder
from training.simulation.wording import Wording

_SPLITS = ("train", "validation")
_VIDEOS_FOR_MEAN = 1000
_VIDEOS_A_TOPIC = 5


@dataclass
class TrainingData:
    """`train` has a corpus as many times as its source repeats; `records` has each training video once."""

    train: list[Corpus]
    validation: list[Corpus]
    records: list[Record]
    feature_mean: NDArray[np.float32]
    summary: list[dict[str, Any]]
    space: CaptionSpace | None = None


def feature_settings(recipe: Recipe) -> FeatureSettings:
    """Of the recipe's backbones, which must have weights, or if it names none, of its first store."""
    if recipe.backbones:
        backbones = recipe.backbones
        described = tuple(describe_backbone(kind, backbones[kind]) for kind in KINDS if kind in backbones)
        return FeatureSettings(described, recipe.segment_seconds)
    if not (store := recipe.data[0].features):
        raise InputError('the recipe needs "backbones", or a store in "features"')
    return FeatureStore.open(store).settings


def load_data(
    recipe: Recipe,
    settings: FeatureSettings,
    accelerator: Accelerator,
    topics: int,
    feature_mean: NDArray[np.float32] | None = None,
) -> TrainingData:
    """Every process calls this. `feature_mean` is given when a model has one already."""
    annotations = [load_annotations(source.annotations) for source in recipe.data]
    corpora: dict[int, Any] = {}
    simulated, space = {}, None
    for index, (source, splits) in enumerate(zip(recipe.data, annotations, strict=True)):
        rows = {name: splits[name] for name in _SPLITS if name in splits}
        if source.simulation:
            simulated[index] = (
                source,
                {name: to_records(rows[name], f"{source.name} {name}") for name in rows},
            )
            continue
        store = open_store(recipe, index, splits, settings, accelerator)
        corpora[index] = {
            name: StoredCorpus(to_records(join(rows[name], store, label), label), store)
            for name in rows
            for label in [f"{source.name} {name}"]
        }
    if feature_mean is None:
        feature_mean = _feature_mean(
            recipe, [each["train"] for each in corpora.values()], settings, accelerator
        )
    if simulated:
        with accelerator.main_process_first():
            studio = _studio(recipe, settings, feature_mean, accelerator.device)
            built, space = studio.corpora(list(simulated.values()))
        corpora.update(zip(simulated, built, strict=True))

    ordered = [(source, corpora[index]) for index, source in enumerate(recipe.data)]
    if not (validation := [splits["validation"] for _, splits in ordered if "validation" in splits]):
        raise InputError('no data to validate on: give the annotations a "validation" file or a "holdout"')
    _label_topics([splits for _, splits in ordered], annotations, topics, recipe.seed)
    return TrainingData(
        [splits["train"] for source, splits in ordered for _ in range(source.repeats)],
        validation,
        [record for _, splits in ordered for record in splits["train"].records],
        feature_mean,
        [
            {"name": source.name} | {f"{name}_videos": len(corpus.records) for name, corpus in splits.items()}
            for source, splits in ordered
        ],
        space,
    )


def open_store(
    recipe: Recipe,
    index: int,
    splits: Mapping[str, Dataset],
    settings: FeatureSettings,
    accelerator: Accelerator,
) -> FeatureStore:
    """The features of one of the recipe's sources, extracted first if it names videos."""
    source, default = recipe.data[index], recipe.work_folder / f"features-{index}"
    if not source.videos:
        return FeatureStore.open(source.features or default, settings)
    wanted = [video_id for rows in splits.values() for video_id in rows["video_id"]]
    return extract_folder(source.videos, source.features or default, settings, accelerator, wanted)


def _feature_mean(
    recipe: Recipe, corpora: list[StoredCorpus], settings: FeatureSettings, accelerator: Accelerator
) -> NDArray[np.float32]:
    videos = [(corpus.store, record.video_id) for corpus in corpora for record in corpus.records]
    if calibration := recipe.calibration:
        ids = sorted(videos_by_id(calibration.videos))[: calibration.count]
        store = extract_folder(
            calibration.videos, recipe.work_folder / "calibration", settings, accelerator, ids
        )
        videos = [(store, video_id) for video_id in ids if video_id in store]
    if not videos:
        raise InputError(
            'simulated features need real videos to be centred on: give the recipe a "calibration"'
        )
    sample = videos[:: -(-len(videos) // _VIDEOS_FOR_MEAN)]
    means = [unit_length(torch.tensor(store[video_id]), settings).mean(dim=0) for store, video_id in sample]
    return torch.stack(means).mean(dim=0).numpy()


def _studio(
    recipe: Recipe, settings: FeatureSettings, mean: NDArray[np.float32], device: torch.device
) -> Studio:
    backbone, *others = settings.backbones
    if others or backbone.kind != "image" or not backbone.name:
        raise InputError("simulated features need one backbone alone, an image encoder with a text tower")
    encoder = TextEncoder(backbone.name, recipe.work_folder / "sentences", device)
    rules = recipe.inference
    wording = Wording(rules.never_first or (), rules.never_last or (), rules.never or ())
    return Studio(encoder, mean, settings.segment_seconds, recipe.seed, wording, recipe.work_folder / "takes")


def _label_topics(
    corpora: list[dict[str, Corpus]], annotations: list[DatasetDict], count: int, seed: int
) -> None:
    """Number the sources' classes as one set; if there are none, cluster the captions."""
    classes = [getattr(splits["train"].features["topic"], "names", []) for splits in annotations]
    by_source = [[record for corpus in splits.values() for record in corpus.records] for splits in corpora]
    numbers = {name: number for number, name in enumerate(sorted(set().union(*classes)))}
    if len(numbers) > count:
        raise InputError(
            f"the data has {len(numbers)} classes and the model {count} topics: raise model.topics"
        )
    if numbers:
        for names, records in zip(classes, by_source, strict=True):
            for record in records:
                record.topic = NO_TOPIC if record.topic == NO_TOPIC else numbers[names[record.topic]]
        return
    records = [record for each in by_source for record in each]
    texts = [" ".join(text for event in record.references for text in event) for record in records]
    clusters = cluster_topics(texts, min(count, max(2, len(records) // _VIDEOS_A_TOPIC)), seed)
    for record, topic in zip(records, clusters, strict=True):
        record.topic = topic
