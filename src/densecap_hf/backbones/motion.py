"""The motion modality: I3D over frames spread evenly across a segment."""

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image

from densecap_hf.backbones.i3d import I3DModel
from densecap_hf.backbones.loading import load_converted
from densecap_hf.media.cuts import signature
from densecap_hf.media.sampling import Sample


class MotionEncoder:
    def __init__(self, name: str, device: torch.device) -> None:
        self.model = load_converted(I3DModel, "motion", name).to(device, memory_format=torch.channels_last_3d)
        self.needs = {"clip_frames": self.model.config.num_frames, "clip_size": self.model.config.resize_size}
        self.batch_size = 1 if device.type == "cpu" else 4

    def fingerprint(self, sample: Sample) -> NDArray[np.int16]:
        return np.stack([signature(picture) for picture in sample.clip])

    def prepare(self, sample: Sample) -> NDArray[np.uint8]:
        """`(frames, size, size, 3)`."""
        return np.stack([self._centre(picture) for picture in sample.clip])

    def _centre(self, picture: Image.Image) -> NDArray[np.uint8]:
        resize, crop = self.model.config.resize_size, self.model.config.crop_size
        width, height = (side * resize // min(picture.size) for side in picture.size)
        left, top = (width - crop) // 2, (height - crop) // 2
        pixels = np.asarray(picture.resize((width, height), Image.Resampling.BILINEAR))
        return pixels[top : top + crop, left : left + crop]

    def embed(self, inputs: list[NDArray[np.uint8]]) -> torch.Tensor:
        clips = torch.from_numpy(np.stack(inputs)).to(self.model.device).permute(0, 4, 1, 2, 3)
        return self.model(clips / 127.5 - 1).pooler_output
