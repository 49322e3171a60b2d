"""The number format in which the image backbone is fastest on this hardware."""

import os

import torch
from transformers import PreTrainedModel

from densecap_hf.backbones.int8 import quantise, supports_int8
from densecap_hf.errors import InputError

_PRECISIONS = ("float32", "bfloat16", "float16", "int8")
# A smaller model gains nothing that is worth the lost digits.
_MIN_PARAMETERS = 5_000_000


def fastest_dtype(device: torch.device) -> torch.dtype:
    """Half precision only where the hardware has it: emulated, it is several times slower than float32."""
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.get_device_capability(device)[0] >= 8 else torch.float16
    if device.type == "mps":
        return torch.float16
    cpu = torch.cpu.get_capabilities()
    native = device.type == "cpu" and (cpu.get("avx512_bf16") or cpu.get("amx_bf16"))
    return torch.bfloat16 if native else torch.float32


def speed_up(model: PreTrainedModel) -> str:
    """Bring a float32 model to the fastest precision, or the one in DENSECAP_PRECISION, and name it."""
    precision = os.environ.get("DENSECAP_PRECISION") or _fastest_precision(model)
    if precision not in _PRECISIONS:
        raise InputError(f"DENSECAP_PRECISION: {precision!r} is not one of {', '.join(_PRECISIONS)}")
    if precision != "int8":
        model.to(getattr(torch, precision))
    elif supports_int8(model):
        quantise(model)
    else:
        raise InputError("DENSECAP_PRECISION: int8 needs a SigLIP backbone on a CPU with AVX2")
    return precision


def _fastest_precision(model: PreTrainedModel) -> str:
    if model.num_parameters() < _MIN_PARAMETERS:
        return "float32"
    # Without AMX's matrix units, even native bfloat16 is slower than int8.
    if supports_int8(model) and not torch.cpu.get_capabilities().get("amx_bf16"):
        return "int8"
    return str(fastest_dtype(model.device)).removeprefix("torch.")
