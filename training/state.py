"""A run's progress on disk: one safetensors file, replaced atomically, from which it resumes."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from densecap_hf.errors import CheckpointError
from densecap_hf.files import atomic

VERSION = 1


@dataclass
class StageProgress:
    """`figures` are the validation figures of the best weights so far, whose merit is `best`."""

    settings: dict[str, Any]
    step: int = 0
    finished: bool = False
    best: float | None = None
    figures: dict[str, float] = field(default_factory=dict)
    scaler: dict[str, Any] = field(default_factory=dict)


@dataclass
class TrainingState:
    """What a run has done so far.

    Attributes:
        fingerprint: Stands for the events, the model's sizes and the seed.
        conditions: Whatever else a resumed run must not change, by the recipe's key.
        tensors: The group "model" and, mid-stage, "start", "best" and each weight's optimizer's.
    """

    path: Path
    fingerprint: str
    conditions: dict[str, Any]
    stages: dict[str, StageProgress] = field(default_factory=dict)
    tensors: dict[str, dict[str, Tensor]] = field(default_factory=dict)

    @classmethod
    def open(cls, path: Path, fingerprint: str, conditions: dict[str, Any]) -> TrainingState:
        """The saved state, if the same run saved it, or a new one."""
        state = cls(path, fingerprint, conditions)
        if not path.exists():
            return state
        try:
            with safe_open(path, framework="pt") as file:
                saved = json.loads(file.metadata()["state"])
                if saved["version"] > VERSION:
                    raise CheckpointError(
                        f"{path}: format {saved['version']} is too new; upgrade densecap-hf"
                    )
                state.stages = {name: StageProgress(**fields) for name, fields in saved["stages"].items()}
                for key in file.keys():  # noqa: SIM118 (not a mapping)
                    group, name = key.split("/")
                    state.tensors.setdefault(group, {})[name] = file.get_tensor(key).clone()
        except (SafetensorError, KeyError, TypeError, ValueError) as error:
            raise CheckpointError(
                f"{path}: damaged or half-written ({error}); delete it to start again"
            ) from None
        changed = [f'"{key}"' for key, old in saved.get("conditions", {}).items() if conditions[key] != old]
        if changed or saved["fingerprint"] != fingerprint:
            raise CheckpointError(
                f"{path}: saved by a run with other {' and '.join(changed) or 'annotations, sizes or seed'}; "
                "choose another output, or delete it to start again"
            )
        return state

    def rewind(self) -> None:
        """Go back to where the unfinished stage, if there is one, began."""
        self.stages = {name: progress for name, progress in self.stages.items() if progress.finished}
        if start := self.tensors.get("start"):
            self.tensors = {"model": self.tensors["model"] | start}

    def save(self) -> None:
        stages = {name: vars(progress) for name, progress in self.stages.items()}
        run = {"fingerprint": self.fingerprint, "conditions": self.conditions}
        metadata = {"state": json.dumps({"version": VERSION, **run, "stages": stages})}
        flat = {
            f"{group}/{name}": tensor.detach().to("cpu", copy=True).contiguous()
            for group, tensors in self.tensors.items()
            for name, tensor in tensors.items()
        }
        with atomic(self.path) as temporary:
            save_file(flat, temporary, metadata)
