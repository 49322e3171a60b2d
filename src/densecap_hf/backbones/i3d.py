"""I3D, the inflated Inception network of Carreira and Zisserman (2017), as the motion backbone."""

from collections import OrderedDict
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import PreTrainedConfig, PreTrainedModel
from transformers.utils import ModelOutput

Triple = tuple[int, int, int]

# After the stem: a pool's kernel and stride, or the six widths of a mixed block.
_LAYERS: dict[str, tuple[Any, ...]] = {
    "maxpool3d_3a_3x3": ((1, 3, 3), (1, 2, 2)),
    "mixed_3b": (64, 96, 128, 16, 32, 32),
    "mixed_3c": (128, 128, 192, 32, 96, 64),
    "maxpool3d_4a_3x3": ((3, 3, 3), (2, 2, 2)),
    "mixed_4b": (192, 96, 208, 16, 48, 64),
    "mixed_4c": (160, 112, 224, 24, 64, 64),
    "mixed_4d": (128, 128, 256, 24, 64, 64),
    "mixed_4e": (112, 144, 288, 32, 64, 64),
    "mixed_4f": (256, 160, 320, 32, 128, 128),
    "maxpool3d_5a_2x2": ((2, 2, 2), (2, 2, 2)),
    "mixed_5b": (256, 160, 320, 32, 128, 128),
    "mixed_5c": (384, 192, 384, 48, 128, 128),
}


class I3DConfig(PreTrainedConfig):
    """The defaults are those of the public RGB Kinetics-400 weights. `width` scales every layer."""

    model_type = "densecap_i3d"

    width: float = 1.0
    num_frames: int = 64
    resize_size: int = 256
    crop_size: int = 224
    num_classes: int = 400
    batch_norm_eps: float = 1e-3


@dataclass
class I3DOutput(ModelOutput):
    pooler_output: Tensor | None = None
    logits: Tensor | None = None


def _pad_same(values: Tensor, kernel: Triple, stride: Triple) -> Tensor:
    """TensorFlow's padding, with which the weights were trained: any odd zero goes at the end."""
    padding: list[int] = []
    for size, extent, step in zip(values.shape[2:], kernel, stride, strict=True):
        total = max(extent - (size % step or step), 0)
        padding = [total // 2, total - total // 2, *padding]
    return functional.pad(values, padding) if any(padding) else values


class _Pool(nn.Module):
    def __init__(self, kernel: Triple, stride: Triple) -> None:
        super().__init__()
        self.kernel, self.stride = kernel, stride

    def forward(self, values: Tensor) -> Tensor:
        return functional.max_pool3d(_pad_same(values, self.kernel, self.stride), self.kernel, self.stride)


class _Unit(nn.Module):
    def __init__(self, inputs: int, outputs: int, eps: float, kernel: int = 1, stride: int = 1) -> None:
        super().__init__()
        self.kernel, self.stride = (kernel, kernel, kernel), (stride, stride, stride)
        self.conv3d = nn.Conv3d(inputs, outputs, kernel, stride, bias=False)
        self.batch3d = nn.BatchNorm3d(outputs, eps=eps)

    def forward(self, values: Tensor) -> Tensor:
        return self.batch3d(self.conv3d(_pad_same(values, self.kernel, self.stride))).relu_()


class _Mixed(nn.Module):
    def __init__(self, inputs: int, widths: list[int], eps: float) -> None:
        super().__init__()
        plain, first_in, first_out, second_in, second_out, pooled = widths
        self.outputs = plain + first_out + second_out + pooled
        self.branch_0 = _Unit(inputs, plain, eps)
        self.branch_1 = nn.Sequential(_Unit(inputs, first_in, eps), _Unit(first_in, first_out, eps, 3))
        self.branch_2 = nn.Sequential(_Unit(inputs, second_in, eps), _Unit(second_in, second_out, eps, 3))
        self.branch_3 = nn.Sequential(_Pool((3, 3, 3), (1, 1, 1)), _Unit(inputs, pooled, eps))

    def forward(self, values: Tensor) -> Tensor:
        return torch.cat([branch(values) for branch in self.children()], dim=1)


class I3DModel(PreTrainedModel):
    config: I3DConfig
    main_input_name = "pixel_values"

    def __init__(self, config: I3DConfig) -> None:
        super().__init__(config)

        def scaled(*widths: int) -> list[int]:
            return [max(1, round(width * config.width)) for width in widths]

        eps = config.batch_norm_eps
        stem, channels = scaled(64, 192)
        layers: OrderedDict[str, nn.Module] = OrderedDict(
            conv3d_1a_7x7=_Unit(3, stem, eps, kernel=7, stride=2),
            maxpool3d_2a_3x3=_Pool((1, 3, 3), (1, 2, 2)),
            conv3d_2b_1x1=_Unit(stem, stem, eps),
            conv3d_2c_3x3=_Unit(stem, channels, eps, kernel=3),
        )
        for name, shape in _LAYERS.items():
            if name.startswith("mixed"):
                layers[name] = block = _Mixed(channels, scaled(*shape), eps)
                channels = block.outputs
            else:
                layers[name] = _Pool(*shape)
        self.layers = nn.Sequential(layers)
        self.classifier = nn.Conv3d(channels, config.num_classes, 1)
        self.post_init()

    def forward(self, pixel_values: Tensor) -> I3DOutput:
        """`(clips, 3, frames, height, width)` in -1..1 to `(clips, dim)` features and Kinetics logits."""
        maps = self.layers(pixel_values)
        window = (min(2, maps.shape[2]), maps.shape[3], maps.shape[4])
        pooled = functional.avg_pool3d(maps, window, stride=1).mean(dim=2, keepdim=True)
        return I3DOutput(pooler_output=pooled.flatten(1), logits=self.classifier(pooled).flatten(1))
