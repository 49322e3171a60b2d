"""VGGish (Hershey et al., 2017) and its log-mel front end, as the audio backbone."""

from dataclasses import dataclass
from functools import cache
from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from torch import Tensor, nn
from transformers import PreTrainedConfig, PreTrainedModel
from transformers.utils import ModelOutput

SAMPLE_RATE = 16000
_WINDOW, _HOP, _FFT = 400, 160, 512
_PATCH_FRAMES, _BANDS = 96, 64
PATCH_STEP = _PATCH_FRAMES * _HOP
PATCH_SAMPLES = PATCH_STEP + _WINDOW - _HOP


@cache
def _mel_filters() -> NDArray[np.float64]:
    """`(bins, bands)` triangles, even on the mel scale from 125 to 7,500 Hz."""
    bins = np.log1p(np.fft.rfftfreq(_FFT, 1 / SAMPLE_RATE) / 700)
    centres, step = np.linspace(np.log1p(125 / 700), np.log1p(7500 / 700), _BANDS + 2, retstep=True)
    return (1 - np.abs(bins[:, None] - centres[1:-1]) / step).clip(0)


def log_mel_patches(samples: NDArray[np.floating]) -> NDArray[np.float32]:
    """At least `PATCH_SAMPLES` of 16 kHz mono as `(patches, 96, 64)`, 0.96 s each. The rest is dropped."""
    frames = sliding_window_view(samples.astype(np.float64), _WINDOW)[::_HOP]
    frames = frames[: len(frames) // _PATCH_FRAMES * _PATCH_FRAMES]
    spectrum = np.abs(np.fft.rfft(frames * np.hanning(_WINDOW + 1)[:-1], _FFT))
    return np.log(spectrum @ _mel_filters() + 0.01).reshape(-1, _PATCH_FRAMES, _BANDS).astype(np.float32)


class VGGishConfig(PreTrainedConfig):
    """The defaults are those of the public AudioSet weights."""

    model_type = "densecap_vggish"

    channels: int = 64
    hidden_size: int = 4096
    embedding_size: int = 128


@dataclass
class VGGishOutput(ModelOutput):
    pooler_output: Tensor | None = None


class VGGishModel(PreTrainedModel):
    config: VGGishConfig
    main_input_name = "input_features"

    def __init__(self, config: VGGishConfig) -> None:
        super().__init__(config)
        self.features = nn.Sequential()
        channels = 1
        for stage, depth in enumerate((1, 1, 2, 2)):
            for _ in range(depth):
                self.features.extend([nn.Conv2d(channels, config.channels << stage, 3, padding=1), nn.ReLU()])
                channels = config.channels << stage
            self.features.append(nn.MaxPool2d(2))
        flat = channels * (_PATCH_FRAMES // 16) * (_BANDS // 16)
        self.embeddings = nn.Sequential()
        for inputs, outputs in pairwise(
            [flat, config.hidden_size, config.hidden_size, config.embedding_size]
        ):
            self.embeddings.extend([nn.Linear(inputs, outputs), nn.ReLU()])
        self.post_init()

    def forward(self, input_features: Tensor) -> VGGishOutput:
        """`(patches, 96, 64)` from `log_mel_patches` to `(patches, embedding_size)`."""
        maps = self.features(input_features[:, None])
        return VGGishOutput(pooler_output=self.embeddings(maps.permute(0, 2, 3, 1).flatten(1)))
