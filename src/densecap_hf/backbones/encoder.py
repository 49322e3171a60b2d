"""What the feature extractor asks of a modality."""

from typing import Any, Protocol

from numpy.typing import NDArray
from torch import Tensor

from densecap_hf.media.sampling import Sample


class Encoder(Protocol):
    """`fingerprint` and `prepare` run in the decoding threads, `embed` in the caller's."""

    needs: dict[str, int]  # fields of `media.sampling.Needs`
    batch_size: int

    def fingerprint(self, sample: Sample) -> NDArray[Any]:
        """Samples whose fingerprints `look_the_same` share one embedding."""

    def prepare(self, sample: Sample) -> NDArray[Any]: ...

    def embed(self, inputs: list[NDArray[Any]]) -> Tensor:
        """`(len(inputs), dim)`."""
