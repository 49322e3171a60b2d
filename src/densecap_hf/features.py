"""From videos to segment features: threads decode, a little ahead of the backbones."""

import os
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, Literal

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image

from densecap_hf.backbones.audio import AudioEncoder
from densecap_hf.backbones.encoder import Encoder
from densecap_hf.backbones.image import ImageEncoder
from densecap_hf.backbones.loading import no_weights
from densecap_hf.backbones.motion import MotionEncoder
from densecap_hf.errors import CheckpointError, VideoError
from densecap_hf.events import Progress
from densecap_hf.media import Source
from densecap_hf.media.container import video_file
from densecap_hf.media.cuts import is_blank, look_the_same, signature
from densecap_hf.media.sampling import Needs, Sample, SegmentReader
from densecap_hf.prefetch import Prefetch
from densecap_hf.segments import Backbone, FeatureSettings, VideoFeatures

_ENCODERS: dict[str, Callable[[str, torch.device], Encoder]] = {
    "image": ImageEncoder,
    "motion": MotionEncoder,
    "audio": AudioEncoder,
}
# A still scene fills no batch, but it should move the progress bar.
_MAX_BATCH_SEGMENTS = 64


def describe_backbone(kind: Literal["image", "motion", "audio"], name: str | None) -> Backbone:
    """Load a backbone, to see that it has weights and to find the size of its output."""
    encoder = _load(kind, name, torch.device("cpu"))
    black = Image.new("RGB", (64, 64))
    sample = Sample(black, [black], np.zeros(0, dtype=np.float32))
    return Backbone(kind, name, encoder.embed([encoder.prepare(sample)]).shape[1])


def _load(kind: str, name: str | None, device: torch.device) -> Encoder:
    if not name:
        raise no_weights(kind, name, "none is named, as when features are imported")
    return _ENCODERS[kind](os.fspath(name), device)


@dataclass
class _Batch:
    """A run of segments. For each encoder: its new inputs, and which segments brought one."""

    reader: SegmentReader
    inputs: list[list[NDArray[Any]]]
    changed: list[list[bool]]
    blank: list[bool] = field(default_factory=list)


class FeatureExtractor:
    """Computes the features that `settings` describe. The backbones load at first use."""

    def __init__(self, settings: FeatureSettings, device: str | torch.device = "cpu") -> None:
        self.settings = settings
        self.device = torch.device(device)
        self._encoders: list[Encoder] = []
        self._loading = threading.Lock()

    @property
    def encoders(self) -> list[Encoder]:
        with self._loading:
            if not self._encoders:
                self._encoders = [
                    _load(each.kind, each.name, self.device) for each in self.settings.backbones
                ]
        return self._encoders

    def extract(self, source: Source, progress: Progress | None = None) -> VideoFeatures:
        (result,) = self.stream([source], progress)
        if isinstance(result, VideoError):
            raise result
        return result

    def stream(
        self, sources: Iterable[Source], progress: Progress | None = None
    ) -> Iterator[VideoFeatures | VideoError]:
        """Each video's features or its error, in order. The next videos are decoded meanwhile.

        A batch never mixes videos, so a video's features don't depend on its neighbours. `progress` is
        called in the caller's thread, first with 0 and the length, before anything is embedded.
        """
        sources = iter(sources)
        open_videos = 2 if self.device.type == "cpu" else 4
        readers: deque[Prefetch[_Batch]] = deque()
        try:
            while True:
                for source in islice(sources, open_videos - len(readers)):
                    readers.append(Prefetch(self._batches(source, self.encoders), ahead=2))
                if not readers:
                    return
                result: VideoFeatures | VideoError
                try:
                    result = self._embed(readers[0], progress)
                except VideoError as error:
                    result = error
                readers.popleft().close()
                yield result
        finally:
            for reader in readers:
                reader.close()

    def _batches(self, source: Source, encoders: list[Encoder]) -> Generator[_Batch]:
        needs = Needs(**{name: value for encoder in encoders for name, value in encoder.needs.items()})
        embedded: list[NDArray[Any]] = [np.zeros(()) for _ in encoders]
        with video_file(source) as file:
            reader = SegmentReader(file, self.settings.segment_seconds)
            batch = None
            for sample in reader.samples(needs):
                batch = batch or _Batch(reader, [[] for _ in encoders], [[] for _ in encoders])
                batch.blank.append(is_blank(signature(sample.picture)))
                full = len(batch.blank) == _MAX_BATCH_SEGMENTS
                for index, encoder in enumerate(encoders):
                    fingerprint = encoder.fingerprint(sample)
                    batch.changed[index].append(not look_the_same(fingerprint, embedded[index]))
                    if batch.changed[index][-1]:
                        embedded[index] = fingerprint
                        batch.inputs[index].append(encoder.prepare(sample))
                        full |= len(batch.inputs[index]) == encoder.batch_size
                if full:
                    yield batch
                    batch = None
            if batch:
                yield batch

    @torch.inference_mode()
    def _embed(self, batches: Iterable[_Batch], progress: Progress | None) -> VideoFeatures:
        done = 0
        for batch in batches:
            reader, rows = batch.reader, slice(done, done + len(batch.blank))
            if done == 0:
                features = np.zeros((len(reader.spans), self.settings.dim), dtype=np.float32)
                blank = np.zeros(len(reader.spans), dtype=bool)
                if progress:
                    progress(0.0, reader.duration)
            # Until a modality changes it keeps the vector that it had.
            before = np.split(features[done - 1], np.cumsum([each.dim for each in self.settings.backbones]))
            columns = [
                np.vstack([before[index], self._vectors(index, inputs)])[np.cumsum(batch.changed[index])]
                for index, inputs in enumerate(batch.inputs)
            ]
            features[rows], blank[rows], done = np.hstack(columns), batch.blank, rows.stop
            if progress:
                progress(reader.duration * done / len(features), reader.duration)
        return VideoFeatures(features, reader.duration, reader.edges(), blank)

    def _vectors(self, index: int, inputs: list[NDArray[Any]]) -> NDArray[np.float32]:
        backbone = self.settings.backbones[index]
        if not inputs:
            return np.zeros((0, backbone.dim), dtype=np.float32)
        vectors = self.encoders[index].embed(inputs).float().cpu().numpy()
        if vectors.shape[1] != backbone.dim:
            raise CheckpointError(
                f"{backbone.name}: gives {vectors.shape[1]} features where {backbone.dim} are expected"
            )
        return vectors
