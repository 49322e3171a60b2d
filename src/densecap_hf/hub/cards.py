"""Model cards, written from what a checkpoint's folder records."""

import html
import json
import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from huggingface_hub import ModelCardData

from densecap_hf.annotations import read_json
from densecap_hf.files import atomic
from densecap_hf.hub.parts import PARTS
from densecap_hf.hub.privacy import anonymised

CITATION = """```bibtex
@article{chen2018ruccmu,
  title   = {{RUC+CMU}: System Report for Dense Captioning Events in Videos},
  author  = {Chen, Shizhe and Song, Yuqing and Zhao, Yida and Qiu, Jiarong
             and Jin, Qin and Hauptmann, Alexander},
  journal = {arXiv preprint arXiv:1806.08854},
  year    = {2018}
}
```"""
LIMITS = (
    "Captions use only the training captions' words, and repeat their habits and biases. They can be "
    "fluent and wrong: check them before you rely on them. The terms of the training data apply to its use."
)
SIMULATED = (
    "Trained on text: embeddings of the captions stood in for video features. The scores below are on such "
    "simulated features too, and real video scores lower."
)
_LOADING_SECTION = re.compile(r"^## Load from the Hub\n.*?(?=^## |\Z)", re.DOTALL | re.MULTILINE)


def write_card(folder: str | os.PathLike[str]) -> None:
    """Write a checkpoint's README.md from its config.json and, if it has one, its training.json."""
    folder = Path(folder)
    config = anonymised(read_json(folder / "config.json"))
    record = anonymised(read_json(folder / "training.json")) if (folder / "training.json").exists() else {}
    part = PARTS[config["architectures"][0]]
    metadata = ModelCardData(
        library_name="transformers",
        pipeline_tag=None if part.path else "video-text-to-text",
        tags=["dense-video-captioning", "densecap-hf"],
    )
    blocks = [
        f"---\n{metadata.to_yaml()}\n---",
        f"# {part.title}",
        f"{part.summary} It follows the RUC+CMU system, as the densecap-hf package builds it.",
        *_features(config),
        *_training(record),
        *("## Limits", LIMITS, "## Citation", CITATION),
    ]
    with atomic(folder / "README.md") as temporary:
        temporary.write_text("\n\n".join(blocks) + "\n", encoding="utf-8")


def with_loading_example(card: str, repo_id: str, is_pipeline: bool) -> str:
    """The card with a first section that loads `repo_id`, in place of any earlier one."""
    if is_pipeline:
        name, call = "pipeline", f'captioner = pipeline("dense-video-captioning", model="{repo_id}")'
    else:
        name, call = "AutoModel", f'model = AutoModel.from_pretrained("{repo_id}")'
    section = (
        "## Load from the Hub\n\nWith the densecap-hf package installed:\n\n"
        f"```python\nimport densecap_hf\nfrom transformers import {name}\n\n{call}\n```\n\n"
    )
    opening, heading, rest = _LOADING_SECTION.sub("", card).partition("\n## ")
    return f"{opening.rstrip()}\n\n{section}{heading.lstrip()}{rest}"


def _features(config: dict[str, Any]) -> list[str]:
    if not (backbones := config.get("backbones")):
        return []
    rows = [(b["kind"], b["name"] or "imported features", b["dim"]) for b in backbones]
    return ["## Features", _table(("modality", "backbone", "dimensions"), rows)]


def _training(record: dict[str, Any]) -> list[str]:
    if not record:
        return ["## Training", "No record of training came with these weights."]
    data = [(d["name"], d["train_videos"], d.get("validation_videos", 0)) for d in record["data"]]
    blocks = ["## Training", *([SIMULATED] if record["simulated_features"] else [])]
    blocks.append(_table(("data", "training videos", "validation videos"), data))
    blocks.append(f"The recipe:\n\n````json\n{json.dumps(record['recipe'], indent=2)}\n````")
    scores = [(stage, *score) for stage, metrics in record["scores"].items() for score in metrics.items()]
    if scores:
        note = "As the training run measured them, on the data by which it chose the weights."
        blocks += ["## Results", note, _table(("stage", "metric", "value"), scores)]
    return blocks


def _table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *([_cell(value) for value in row] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _cell(value: object) -> str:
    text = f"{value:.4g}" if isinstance(value, float) else " ".join(str(value).split())
    return re.sub(r"[\\|`*\[\]]", r"\\\g<0>", html.escape(text, quote=False))
