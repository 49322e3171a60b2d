"""SigLIP's layers in 8-bit integers, for x86 CPUs without AMX.

One scale for a whole tensor, as in torch's dynamic quantisation, is swamped by a few huge tokens and
channels. Here each token and each output channel has its own scale, and the layer norms' outlying channels
are moved into the weights. No calibration data is needed, and a picture's result doesn't depend on its batch.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import PreTrainedModel

_GELU_FLOOR = 0.17


def supports_int8(model: PreTrainedModel) -> bool:
    config = model.config
    return (
        config.model_type == "siglip_vision_model"
        and config.hidden_act in ("gelu", "gelu_pytorch_tanh")
        and model.device.type == "cpu"
        and bool(torch.cpu.get_capabilities().get("avx2"))
        and torch.backends.mkldnn.is_available()
    )


def quantise(model: PreTrainedModel) -> None:
    layers = model.encoder.layers
    for index in range(len(layers)):
        layers[index] = _Layer(layers[index], first=index == 0)
    # The rest would keep the whole file of weights mapped into memory.
    for parameter in model.parameters():
        parameter.data = parameter.data.clone()


class _Linear:
    def __init__(self, weight: Tensor, bias: Tensor) -> None:
        # AVX2 adds neighbouring products in 16 bits, so each pair of weights has to fit as well.
        pairs = weight[:, ::2] + weight[:, 1::2]
        self.scales = torch.maximum(weight.abs().amax(dim=1), pairs.abs().amax(dim=1)).clamp(min=1e-12) / 127
        levels = (weight / self.scales[:, None]).round_()
        self.packed = torch.ops.onednn.qlinear_prepack(levels.to(torch.int8), None)
        self.row_sums = levels.sum(dim=1) * self.scales
        self.zero_points = torch.zeros(len(weight), dtype=torch.long)
        self.bias = bias.clone()

    def __call__(self, values: Tensor) -> Tensor:
        """`(tokens, inputs)`, which is overwritten, to `(tokens, outputs)`."""
        step = (
            torch.maximum(values.amax(1, keepdim=True), -values.amin(1, keepdim=True)).clamp_(min=1e-12) / 127
        )
        product = self._multiply(values.mul_(1 / step).add_(128.5), zero_point=128)
        return torch.addcmul(self.bias, product, step, out=product)

    def after_gelu(self, values: Tensor) -> Tensor:
        """The same for values that are barely ever negative, and so can use nearly all 256 levels."""
        step = (values.amax(1, keepdim=True).clamp_(min=0) + _GELU_FLOOR) / 254
        zero = (_GELU_FLOOR / step).ceil_()
        product = self._multiply(torch.addcmul(zero + 0.5, values, 1 / step, out=values), zero_point=0)
        return torch.addcmul(self.bias, product.addcmul_(zero, self.row_sums, value=-1), step, out=product)

    def _multiply(self, levels: Tensor, zero_point: int) -> Tensor:
        # By way of int32 the cast is vectorised.
        inputs = levels.to(torch.int32).to(torch.uint8), 1.0, zero_point
        weights = self.packed, self.scales, self.zero_points, None
        return torch.ops.onednn.qlinear_pointwise(*inputs, *weights, 1.0, 0, torch.float32, "none", [], "")


class _NormedLinear:
    """A layer norm and the layers that read it, with each channel's range shared evenly between the two."""

    def __init__(self, norm: nn.LayerNorm, *linears: nn.Linear) -> None:
        weight = torch.cat([linear.weight for linear in linears])
        bias = torch.cat([linear.bias for linear in linears])
        gain, reach = norm.weight.abs(), weight.square().mean(dim=0).sqrt()
        balance = ((gain + 0.1 * gain.median()) / (reach + 0.1 * reach.median())).sqrt()
        self.gain, self.eps = norm.weight / balance, norm.eps
        self.linear = _Linear(weight * balance, bias + weight @ norm.bias)

    def __call__(self, values: Tensor) -> Tensor:
        return self.linear(functional.layer_norm(values, self.gain.shape, self.gain, None, self.eps))


class _Layer(nn.Module):
    def __init__(self, layer: Any, first: bool) -> None:
        super().__init__()
        attention = layer.self_attn
        self.heads = attention.num_heads
        self.project = _NormedLinear(layer.layer_norm1, attention.q_proj, attention.k_proj, attention.v_proj)
        self.merge = _Linear(attention.out_proj.weight, attention.out_proj.bias)
        # The first of these stays in float32: it alone makes most of the error on dark and flat pictures.
        self.expand = (nn.Sequential if first else _NormedLinear)(layer.layer_norm2, layer.mlp.fc1)
        self.contract = _Linear(layer.mlp.fc2.weight, layer.mlp.fc2.bias)

    def forward(self, hidden: Tensor, attention_mask: Tensor | None, **_: Any) -> Tensor:
        pictures, tokens, dim = hidden.shape
        values = hidden.reshape(-1, dim)
        parts = self.project(values).view(pictures, tokens, 3, self.heads, -1).permute(2, 0, 3, 1, 4)
        attended = functional.scaled_dot_product_attention(parts[0], parts[1], parts[2], attention_mask)
        values = self.merge(attended.transpose(1, 2).reshape(-1, dim)).add_(values)
        # The exact GELU is faster than its tanh form, and nearer to it than one 8-bit level.
        expanded = torch.ops.aten.gelu_(self.expand(values))
        return self.contract.after_gelu(expanded).add_(values).view(pictures, tokens, dim)
