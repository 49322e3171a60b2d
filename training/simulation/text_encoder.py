"""Sentences' embeddings from the backbone's text tower, computed once and kept on disk."""

import json
from collections.abc import Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors.torch import load_file
from torch import Tensor
from torch.nn import functional as F
from tqdm import tqdm
from transformers import AutoModel, AutoTokenizer

from densecap_hf.annotations import StrPath, read_json
from densecap_hf.errors import CheckpointError, InputError
from training.simulation.remembering import remembered

_CHUNK = 256


class TextEncoder:
    def __init__(self, backbone: str, cache: Path, device: torch.device) -> None:
        self.backbone, self.cache, self.device = backbone, cache, device

    def embed(self, sentences: Sequence[str]) -> Tensor:
        """`(sentences, dim)`, of unit length."""
        chunks = []
        for first in tqdm(range(0, len(sentences), _CHUNK), "sentences", unit_scale=_CHUNK):
            chunk = list(sentences[first : first + _CHUNK])
            inputs = json.dumps([self.backbone, chunk]).encode()
            chunks.append(remembered(self.cache, inputs, partial(self._forward, chunk))["embeddings"])
        return torch.cat(chunks)

    @cached_property
    def _tower(self) -> tuple[Any, Any]:
        model = AutoModel.from_pretrained(self.backbone, use_safetensors=True)
        if not hasattr(model, "get_text_features"):
            raise CheckpointError(f"{self.backbone}: has no text tower, so features can't be simulated")
        return AutoTokenizer.from_pretrained(self.backbone), model.to(self.device).eval()

    @torch.no_grad()
    def _forward(self, sentences: list[str]) -> dict[str, Tensor]:
        tokenizer, model = self._tower
        # SigLIP pools its last position, so it must be padded as it was in training.
        length = model.config.text_config.max_position_embeddings
        tokens = tokenizer(
            sentences, padding="max_length", max_length=length, truncation=True, return_tensors="pt"
        )
        output = model.get_text_features(input_ids=tokens["input_ids"].to(self.device))
        return {"embeddings": F.normalize(output.pooler_output.float(), dim=-1).cpu()}


def read_embeddings(path: str, annotations: str) -> dict[str, NDArray[np.float32]]:
    """Ready embeddings by sentence.

    The file has a row for each sentence of an ActivityNet Captions file, or for the first caption of each
    clip in a file of whole-clip captions, in file order.
    """
    entries = read_json(annotations).values()
    sentences = [
        s for entry in entries for s in (entry["sentences"] if isinstance(entry, dict) else entry[:1])
    ]
    return dict(zip(map(str.strip, sentences), read_rows(path, len(sentences), annotations), strict=True))


def read_rows(path: StrPath, count: int, owner: str) -> NDArray[np.float32]:
    """A file's embeddings, `values * scale + mean`, of which `owner` needs `count`."""
    tensors = load_file(path)
    if (rows := len(tensors["values"])) != count:
        raise InputError(f"{path}: has {rows:,} embeddings, where {owner} needs {count:,}")
    return (tensors["values"].float() * tensors["scale"] + tensors["mean"]).numpy()
