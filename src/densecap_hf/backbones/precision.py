"""The number format in which the image backbone is fastest on this hardware."""

import os

import torch

from densecap_hf.errors import InputError

PRECISIONS = ("float32", "bfloat16", "float16", "int8")


def fastest_dtype(device: torch.device) -> torch.dtype:
    """Half precision only where the hardware has it: emulated, it is several times slower than float32."""
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.get_device_capability(device)[0] >= 8 else torch.float16
    if device.type == "mps":
        return torch.float16
    cpu = torch.cpu.get_capabilities()
    native = device.type == "cpu" and (cpu.get("avx512_bf16") or cpu.get("amx_bf16"))
    return torch.bfloat16 if native else torch.float32


def requested_precision() -> str | None:
    """The user's choice, which overrides ours."""
    precision = os.environ.get("DENSECAP_PRECISION") or None
    if precision not in (None, *PRECISIONS):
        raise InputError(f"DENSECAP_PRECISION: {precision!r} is not one of {', '.join(PRECISIONS)}")
    return precision
