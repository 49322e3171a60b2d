"""Time every training stage on a store of ActivityNet's size, and measure its memory and its wait for data.

python -m benchmarks.training SCRATCH_FOLDER

Features and captions are random. The store takes 11 GB in the folder, and is deleted afterwards.
"""

import argparse
import json
import os
import resource
import string
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice, product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import psutil
import torch
from accelerate import Accelerator
from tqdm import tqdm

from densecap_hf.metrics.tables import aligned
from densecap_hf.segments import SEGMENT_SECONDS, Backbone, FeatureSettings, VideoFeatures, count_segments
from densecap_hf.tokenization import EOS
from training.data.store import FeatureStore
from training.loop import Loop
from training.plan import unfinished
from training.recipe import Recipe, Schedule, load_recipe
from training.run import start
from training.stages.stage import Batch, Stage
from training.state import TrainingState

RECIPES = Path(__file__).parents[1] / "training/recipes"
SIZES = {"small": "default.json", "large": "paper.json"}
SETTINGS = FeatureSettings(
    (Backbone("image", None, 2048), Backbone("motion", None, 1024), Backbone("audio", None, 128))
)
# ActivityNet's means: 120 seconds and 3.7 events a video, and 13.5 words an event.
SECONDS, EVENTS, WORDS = (10, 230), 3.7, 13.5
VOCABULARY = 10_000
VALIDATION_VIDEOS = 2


def write_data(folder: Path, videos: int) -> None:
    random, store = np.random.default_rng(0), FeatureStore.create(folder / "store", SETTINGS)
    bank = random.random((1000, SETTINGS.dim), dtype=np.float32)
    words = np.array(list(map("".join, islice(product(string.ascii_lowercase, repeat=3), VOCABULARY))))
    annotations = {}
    for video in tqdm(range(videos), "store", unit="video"):
        duration, first, events = (
            random.uniform(*SECONDS),
            random.integers(800),
            2 + random.poisson(EVENTS - 2),
        )
        features = bank[first : first + count_segments(duration, SEGMENT_SECONDS)]
        store.write(f"v_{video}", VideoFeatures.on_grid(features, duration, SEGMENT_SECONDS))
        # A log-uniform rank gives Zipf's law.
        ranks = [VOCABULARY ** random.random(3 + random.poisson(WORDS - 3)) for _ in range(events)]
        annotations[f"v_{video}"] = {
            "duration": duration,
            "timestamps": np.sort(random.uniform(0, duration, (events, 2))).tolist(),
            "sentences": [" ".join(words[each.astype(int) - 1]) for each in ranks],
        }
    (folder / "events.json").write_text(json.dumps(annotations))
    (folder / "classes.json").write_text(json.dumps({key: int(key[2:]) % 200 for key in annotations}))


def evict(folder: Path) -> None:
    """Drop the files from Linux's page cache, so that training reads them from the disk."""
    os.sync()
    for path in folder.rglob("*.safetensors"):
        with path.open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


class TimeIsUp(Exception):
    """Stops a stage while its loader is still busy: an epoch's last steps have nothing to wait for."""


@dataclass
class TimedLoop(Loop):
    """`times` has each step's start and end, and the CPU time of all the process's threads at its end."""

    seconds: float
    optimizer: torch.optim.Optimizer | None = None
    times: list[tuple[float, float, float]] = field(default_factory=list)

    def step(
        self, stage: torch.nn.Module, optimizer: torch.optim.Optimizer, batch: Batch
    ) -> dict[str, float]:
        self.optimizer, began = optimizer, time.perf_counter()
        figures = super().step(stage, optimizer, batch)
        self.times.append((began, time.perf_counter(), time.process_time()))
        if self.times[-1][1] - self.times[0][1] > self.seconds:
            raise TimeIsUp
        return figures

    def run(self, name: str, stage: Stage, schedule: Schedule) -> None:
        stage.training_figures = ()
        with suppress(TimeIsUp):
            super().run(name, stage, schedule)
        # Saving copies every tensor, which counts towards the peak.
        self._save(name, stage, self.optimizer)
        self.state.stages[name].finished, self.state.tensors = True, {}
        self.accelerator.free_memory()


def make_recipe(folder: Path, size: str) -> Recipe:
    """The named recipe's model and batch sizes. The weights barely move, so captions keep their length."""
    original = load_recipe(RECIPES / SIZES[size])
    changes = {"epochs": 1, "learning_rate": 1e-6}
    stages = {name: schedule | changes for name, schedule in original.stages.model_dump().items()}
    files = {"train": str(folder / "events.json"), "classes": str(folder / "classes.json")}
    source = {"annotations": files | {"holdout": VALIDATION_VIDEOS}, "features": str(folder / "store")}
    recipe = {"output": str(folder / size), "data": [source], "model": original.model, "stages": stages}
    return Recipe.model_validate(recipe)


def measure(recipe: Recipe, seconds: float) -> Iterator[dict[str, Any]]:
    accelerator = Accelerator()
    model, tokenizer, data = start(recipe, accelerator)
    for captioner in model.captioners.values():
        # An untrained model would sample to the length limit. These end as often as captions do.
        captioner.get_parameter("word_bias.weight").data[EOS] = np.log(len(tokenizer) / WORDS) + 0.5
    state = TrainingState(recipe.work_folder / "state.safetensors", "", {})
    for name, schedule, stage in unfinished(recipe, None, state, model, tokenizer, data):
        loop = TimedLoop(accelerator, recipe, data, state, seconds)
        loop.run(name, stage, schedule)
        began, ended, cpu = np.array(loop.times).T
        java = sum(child.memory_info().rss for child in psutil.Process().children())
        yield {
            "stage": name,
            "videos a step": schedule.batch_size,
            "steps": len(ended) - 1,
            "step (s)": np.diff(ended).mean(),
            "CPU (s)": np.diff(cpu).mean(),
            "waiting (%)": 100 * (began[1:] - ended[:-1]).sum() / (ended[-1] - ended[0]),
            "peak so far (GB)": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9,
            "METEOR (GB)": java / 1e9,
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("scratch", type=Path, help="a folder on the disk to measure")
    parser.add_argument("--videos", type=int, default=15_000)
    parser.add_argument("--seconds", type=float, default=20, help="for each stage, after its first step")
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=list(SIZES))
    args = parser.parse_args()
    args.scratch.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=args.scratch) as name:
        write_data(folder := Path(name), args.videos)
        for size in args.sizes:
            evict(folder)
            results = list(measure(make_recipe(folder, size), args.seconds))
            rows = [[f"{x:.2f}" if isinstance(x, float) else str(x) for x in row.values()] for row in results]
            title = f"{size} ({SIZES[size]}), {args.videos:,} videos, {torch.get_num_threads()} threads"
            print(title, aligned([list(results[0]), *rows]), "", sep="\n", flush=True)


if __name__ == "__main__":
    main()
