"""From videos to segment features: threads decode, a little ahead of the backbones."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Literal

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image

from densecap_hf.backbones.image import ImageEncoder
from densecap_hf.backbones.loading import no_weights
from densecap_hf.errors import CheckpointError, VideoError
from densecap_hf.media import Source
from densecap_hf.media.container import video_file
from densecap_hf.media.cuts import is_blank, looks_the_same, signature
from densecap_hf.media.sampling import Needs, Sample, SegmentReader
from densecap_hf.prefetch import Prefetch
from densecap_hf.segments import Backbone, FeatureSettings, VideoFeatures

Progress = Callable[[float, float | None], None]
"""Called with the seconds of the current video that are done, and its length."""

_ENCODERS = {"image": ImageEncoder}


def describe_backbone(kind: Literal["image", "motion", "audio"], name: str | None) -> Backbone:
    """Load a backbone to see that it has weights, and to find the size of its output."""
    encoder = _load(kind, name, torch.device("cpu"))
    inputs = encoder.prepare(Sample(Image.new("RGB", (64, 64)), [], None))
    return Backbone(kind, name, encoder(torch.from_numpy(inputs[None])).shape[1])


def _load(kind: str, name: str | None, device: torch.device) -> ImageEncoder:
    if name is None:
        raise no_weights(kind, name, "the features were imported")
    return _ENCODERS[kind](name, device)


@dataclass(frozen=True)
class _Batch:
    reader: SegmentReader
    inputs: list[NDArray[np.float32]]
    rows: list[int]
    blank: list[bool]


class FeatureExtractor:
    """Computes the features that `settings` describe. The backbones load at first use."""

    def __init__(self, settings: FeatureSettings, device: str | torch.device = "cpu") -> None:
        self.settings = settings
        self.device = torch.device(device)

    @cached_property
    def encoders(self) -> list[ImageEncoder]:
        return [_load(backbone.kind, backbone.name, self.device) for backbone in self.settings.backbones]

    def extract(self, source: Source, progress: Progress | None = None) -> VideoFeatures:
        (result,) = self.stream([source], progress)
        if isinstance(result, VideoError):
            raise result
        return result

    def stream(
        self, sources: Iterable[Source], progress: Progress | None = None
    ) -> Iterator[VideoFeatures | VideoError]:
        """Each video's features or its error, in order. The next video is decoded meanwhile."""
        sources = iter(sources)
        readers: deque[Prefetch[_Batch]] = deque()
        try:
            while True:
                for source in islice(sources, 2 - len(readers)):
                    self.encoders  # noqa: B018
                    readers.append(Prefetch(self._batches(source), ahead=2))
                if not readers:
                    return
                result: VideoFeatures | VideoError
                try:
                    result = self._embed(readers[0], progress)
                except VideoError as error:
                    result = error
                readers.popleft()
                yield result
        finally:
            for reader in readers:
                reader.close()

    def _batches(self, source: Source) -> Generator[_Batch, None, None]:
        (encoder,) = self.encoders
        with video_file(source) as file:
            reader = SegmentReader(file, self.settings.segment_seconds)
            batch, previous, row = _Batch(reader, [], [], []), None, -1
            for sample in reader.samples(Needs()):
                blocks = signature(sample.picture)
                if previous is None or not looks_the_same(blocks, previous):
                    batch.inputs.append(encoder.prepare(sample))
                    previous, row = blocks, row + 1
                batch.rows.append(row)
                batch.blank.append(is_blank(blocks))
                if len(batch.inputs) == encoder.batch_size:
                    yield batch
                    batch = _Batch(reader, [], [], [])
            yield batch

    @torch.inference_mode()
    def _embed(self, batches: Iterable[_Batch], progress: Progress | None) -> VideoFeatures:
        (encoder,) = self.encoders
        vectors, rows, blank = [], [], []
        for batch in batches:
            reader = batch.reader
            if batch.inputs:
                vectors.append(
                    encoder(torch.from_numpy(np.stack(batch.inputs)).to(self.device)).cpu().numpy()
                )
            rows += batch.rows
            blank += batch.blank
            if progress:
                progress(reader.duration * len(rows) / len(reader.spans), reader.duration)
        features = np.concatenate(vectors)[rows]
        if features.shape[1] != self.settings.dim:
            raise CheckpointError(f"the backbones give {features.shape[1]} features, not {self.settings.dim}")
        return VideoFeatures(features, reader.duration, reader.edges(), np.array(blank))
