"""What the parts share: the loaded pipeline, the videos, and the bare backbone that they compare with."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from statistics import median
from typing import Any
from unittest.mock import patch

import torch
from transformers import AutoModel

from densecap_hf.backbones.image import ImageEncoder
from densecap_hf.backbones.loading import loading
from densecap_hf.backbones.precision import fastest_dtype
from densecap_hf.pipeline import DenseCaptionPipeline, load_pipeline

Rows = Iterator[dict[str, Any]]


def seconds(function: Callable[..., Any], *args: Any, repeats: int = 1, **options: Any) -> float:
    """The median wall time of a call."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        function(*args, **options)
        times.append(time.perf_counter() - start)
    return median(times)


@contextmanager
def counting_frames(captioner: DenseCaptionPipeline) -> Iterator[list[int]]:
    """Collects the size of each batch that the first backbone embeds."""
    encoder, sizes = captioner.extractor.encoders[0], []
    embed = encoder.embed

    def counted(inputs: list[Any]) -> torch.Tensor:
        sizes.append(len(inputs))
        return embed(inputs)

    with patch.object(encoder, "embed", counted):
        yield sizes


@dataclass
class Bench:
    data: Path
    cache: Path
    model: str | None
    device: torch.device
    quick: bool

    @property
    def short_video(self) -> Path:
        return self.data / "videos" / ("book.mkv" if self.quick else "v_GGSY1Qvo990.mp4")

    @property
    def long_video(self) -> Path:
        return self.data / "videos" / ("book.mkv" if self.quick else "tears-of-steel-battle-clip-medium.webm")

    @property
    def clips(self) -> list[Path]:
        return sorted((self.data / "msrvtt/clips").glob("*.mp4"))

    @property
    def options(self) -> list[str]:
        """For `densecap caption`."""
        return ["--device", str(self.device), *(["--model", self.model] if self.model else [])]

    @cached_property
    def captioner(self) -> DenseCaptionPipeline:
        captioner = load_pipeline(self.model, self.device)
        captioner(self.short_video)
        return captioner

    @property
    def encoder(self) -> ImageEncoder:
        encoder = self.captioner.extractor.encoders[0]
        assert isinstance(encoder, ImageEncoder), "the checkpoint's first backbone must be an image encoder"
        return encoder

    @cached_property
    def warm_seconds(self) -> float:
        return seconds(self.captioner, self.long_video, repeats=1 if self.quick else 3)

    @cached_property
    def bare_seconds_a_frame(self) -> float:
        """transformers' own forward pass, in the fastest plain dtype and the better of two batch sizes."""
        name, dtype = (
            self.captioner.model.config.feature_settings.backbones[0].name,
            fastest_dtype(self.device),
        )
        with loading("image", name):
            model = AutoModel.from_pretrained(name, dtype=dtype)
        model = getattr(model, "vision_model", model).to(self.device)
        side = getattr(model.config, "image_size", 224)
        count = 2 if self.quick else 16 if self.device.type == "cpu" else 128
        pixels = torch.randn(count, 3, side, side).to(self.device, dtype)

        @torch.inference_mode()
        def forward(batch_size: int) -> None:
            for batch in pixels.split(batch_size):
                model(pixel_values=batch).pooler_output.cpu()

        sizes = [count] if self.quick else [count // 4, count]
        return min(seconds(forward, size) for size in sizes * (1 if self.quick else 2)) / count
