"""The audio modality: VGGish, averaged over the patches that fit in a segment."""

import numpy as np
import torch
from numpy.typing import NDArray

from densecap_hf.backbones.loading import load_converted
from densecap_hf.backbones.vggish import PATCH_SAMPLES, PATCH_STEP, SAMPLE_RATE, VGGishModel, log_mel_patches
from densecap_hf.media.sampling import Sample


class AudioEncoder:
    def __init__(self, name: str, device: torch.device) -> None:
        self.model = load_converted(VGGishModel, "audio", name).to(device)
        self.needs = {"sample_rate": SAMPLE_RATE}
        self.batch_size = 32

    def fingerprint(self, sample: Sample) -> NDArray[np.float32]:
        """On a scale where only silence looks the same twice."""
        return sample.sound * 2**24

    def prepare(self, sample: Sample) -> NDArray[np.float32]:
        """`(patches, 96, 64)`, centred in the segment. One shorter than a patch is filled with silence."""
        sound = np.pad(sample.sound, (0, max(0, PATCH_SAMPLES - len(sample.sound))))
        spare = (len(sound) - PATCH_SAMPLES) % PATCH_STEP
        return log_mel_patches(sound[spare // 2 :])

    def embed(self, inputs: list[NDArray[np.float32]]) -> torch.Tensor:
        patches = self.model(torch.from_numpy(np.concatenate(inputs)).to(self.model.device)).pooler_output
        return torch.stack([part.mean(dim=0) for part in patches.split([len(each) for each in inputs])])
