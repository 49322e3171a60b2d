"""The one training loop, which every stage runs in."""

import logging
import math
import zlib
from collections import Counter
from dataclasses import dataclass

import numpy as np
import torch
from accelerate import Accelerator
from accelerate.utils import gather_object, send_to_device
from tqdm import tqdm

from densecap_hf.errors import InputError
from training.batches import Batches
from training.recipe import Recipe, Schedule
from training.sources import TrainingData
from training.stages.stage import Batch, Loss, Stage
from training.state import TrainingState

logger = logging.getLogger("training")

_WARMUP_SHARE = 0.04
_MAX_GRADIENT_NORM = 1.0
_OPTIMIZER = "optimizer."
_SAMPLE_VIDEOS = 256


@dataclass
class Loop:
    accelerator: Accelerator
    recipe: Recipe
    data: TrainingData
    state: TrainingState

    def run(self, name: str, stage: Stage, schedule: Schedule) -> None:
        """Train a stage from where the state has it, and leave its best weights in the model."""
        accelerator, progress = self.accelerator, self.state.stages[name]
        seed = self.recipe.seed, zlib.crc32(name.encode())
        batches = Batches(self.data.train, schedule.batch_size, seed)
        total = math.ceil(schedule.epochs * len(batches))
        weights = {key: weight for key, weight in stage.model.named_parameters() if weight.requires_grad}
        stage.to(accelerator.device)
        optimizer = torch.optim.AdamW(weights.values(), weight_decay=schedule.weight_decay, fused=True)
        wrapped, optimizer = accelerator.prepare(stage, optimizer)
        if progress.step:
            self._restore(name, optimizer)
        else:
            self.state.tensors["start"] = _copy(weights)
            before = self.validate(stage, schedule) | self._training_figures(stage, schedule)
            progress.figures = {f"{key}_before": value for key, value in before.items()}

        stage.train()
        steps = range(progress.step, total)
        loaded = batches.load(stage, steps, accelerator, self.recipe.loader_threads)
        bar = tqdm(loaded, name, total, initial=progress.step, disable=not accelerator.is_local_main_process)
        for batch in bar:
            torch.manual_seed(
                np.random.SeedSequence([*seed, progress.step, accelerator.process_index]).generate_state(1)[0]
            )
            optimizer.param_groups[0]["lr"] = schedule.learning_rate * _rate(progress.step, total)
            figures = self.step(wrapped, optimizer, batch)
            progress.step += 1
            # In fp16 a step may overflow, and the scaler skips it. Validation catches a lasting fault.
            if not accelerator.scaler:
                self._check_finite(name, figures)
            bar.set_postfix(figures, refresh=False)
            self._log(f"{name}/train", figures)
            ends_epoch = progress.step % len(batches) == 0 or progress.step == total
            if ends_epoch:
                self._keep_if_best(name, stage, schedule, weights)
            if progress.step < total and (ends_epoch or progress.step % self.recipe.save_every == 0):
                self._save(name, stage, optimizer)

        stage.model.load_state_dict(self.state.tensors["best"], strict=False)
        progress.figures |= self._training_figures(stage, schedule)
        self._report(name, stage)
        progress.finished, self.state.tensors = True, {}
        self._save(name, stage, None)
        accelerator.free_memory()

    def step(
        self, stage: torch.nn.Module, optimizer: torch.optim.Optimizer, batch: Batch
    ) -> dict[str, float]:
        """One update. Returns the global batch's mean figures."""
        accelerator = self.accelerator
        loss = stage(send_to_device(batch, accelerator.device))
        sums = self._over_processes(_sums(loss, batch["weight"]))
        # The processes' gradients are averaged, so each scales its sum to its part of the global mean.
        accelerator.backward(loss.total * batch["weight"] * accelerator.num_processes / max(1, sums["count"]))
        accelerator.clip_grad_norm_(optimizer.param_groups[0]["params"], _MAX_GRADIENT_NORM)
        optimizer.step()
        optimizer.zero_grad()
        return _means(sums)

    def validate(self, stage: Stage, schedule: Schedule) -> dict[str, float]:
        batches = Batches(self.data.validation, schedule.batch_size, (self.recipe.seed,))
        return self._measure(stage, batches, len(batches))

    def _training_figures(self, stage: Stage, schedule: Schedule) -> dict[str, float]:
        """The stage's `training_figures`, always on the same sample of the training videos."""
        if not stage.training_figures:
            return {}
        batches = Batches(self.data.train, schedule.batch_size, (self.recipe.seed,))
        figures = self._measure(stage, batches, min(len(batches), math.ceil(_SAMPLE_VIDEOS / batches.size)))
        return {f"training_{key}": figures[key] for key in stage.training_figures}

    @torch.no_grad()
    def _measure(self, stage: Stage, batches: Batches, steps: int) -> dict[str, float]:
        stage.eval()
        sums = Counter[str]()
        for batch in batches.load(stage, range(steps), self.accelerator, self.recipe.loader_threads):
            sums.update(_sums(stage(send_to_device(batch, self.accelerator.device)), batch["weight"]))
        stage.train()
        return _means(self._over_processes(sums))

    def _keep_if_best(
        self, name: str, stage: Stage, schedule: Schedule, weights: dict[str, torch.nn.Parameter]
    ) -> None:
        progress, figures = self.state.stages[name], self.validate(stage, schedule)
        self._log(f"{name}/validation", figures)
        self._check_finite(name, figures)
        logger.info("\n%s, step %d, validation: %s", name, progress.step, _shown(figures))
        if progress.best is None or stage.merit(figures) >= progress.best:
            progress.best = stage.merit(figures)
            progress.figures |= figures
            self.state.tensors["best"] = _copy(weights)

    def _check_finite(self, name: str, figures: dict[str, float]) -> None:
        if not math.isfinite(figures["loss"]):
            raise InputError(
                f"{name}: the loss is not finite at step {self.state.stages[name].step}; "
                "lower its learning_rate, and run again with --restart"
            )

    def _report(self, name: str, stage: Stage) -> None:
        figures = self.state.stages[name].figures
        logger.info("%s, done: %s", name, _shown(dict(sorted(figures.items()))))
        before = {key.removesuffix("_before"): figures[key] for key in figures if key.endswith("_before")}
        if stage.merit(figures) < stage.merit(before):
            logger.warning("%s: validation is worse than before the stage; try a lower learning_rate", name)

    def _save(self, name: str, stage: Stage, optimizer: torch.optim.Optimizer | None) -> None:
        self.state.tensors["model"] = stage.model.state_dict()
        if optimizer:
            self.state.tensors |= {
                f"{_OPTIMIZER}{i}": each for i, each in optimizer.state_dict()["state"].items()
            }
        if scaler := self.accelerator.scaler:
            self.state.stages[name].scaler = scaler.state_dict()
        if self.accelerator.is_main_process:
            self.state.save()

    def _restore(self, name: str, optimizer: torch.optim.Optimizer) -> None:
        groups = self.state.tensors.items()
        saved = {
            int(key.removeprefix(_OPTIMIZER)): each for key, each in groups if key.startswith(_OPTIMIZER)
        }
        optimizer.load_state_dict(optimizer.state_dict() | {"state": saved})
        if self.accelerator.scaler and (scaler := self.state.stages[name].scaler):
            self.accelerator.scaler.load_state_dict(scaler)

    def _over_processes(self, sums: Counter[str]) -> Counter[str]:
        total = Counter[str]()
        for part in gather_object([sums]):
            total.update(part)
        return total

    def _log(self, prefix: str, figures: dict[str, float]) -> None:
        step = sum(progress.step for progress in self.state.stages.values())
        self.accelerator.log({f"{prefix}/{key}": value for key, value in figures.items()}, step=step)


def _rate(step: int, total: int) -> float:
    """A short warm-up, then a straight line down."""
    return min((step + 1) / max(1, _WARMUP_SHARE * total), 1 - step / total)


def _copy(weights: dict[str, torch.nn.Parameter]) -> dict[str, torch.Tensor]:
    return {key: weight.detach().clone() for key, weight in weights.items()}


def _shown(figures: dict[str, float]) -> str:
    return ", ".join(f"{key} {value:.4f}" for key, value in figures.items())


def _sums(loss: Loss, weight: float) -> Counter[str]:
    sums = {"count": loss.count, "loss": loss.total.item(), **loss.figures}
    return Counter({key: weight * value for key, value in sums.items()})


def _means(sums: Counter[str]) -> dict[str, float]:
    return {key: value / max(1, sums["count"]) for key, value in sums.items() if key != "count"}
