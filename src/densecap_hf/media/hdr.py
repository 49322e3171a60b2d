"""High dynamic range brought down to the ordinary pictures on which the backbones were trained."""

import numpy as np
from numpy.typing import NDArray

PQ, HLG = 16, 18  # the transfer functions' numbers in H.273

_BT2020_TO_BT709 = np.array(
    [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]], dtype=np.float32
)
_BT2020_LUMA = np.array([0.2627, 0.6780, 0.0593], dtype=np.float32)
# Paper white is graded between the first, the habit of films, and the second, the advice of BT.2408.
_WHITE_NITS = (100, 203)
_KNEE = 0.8


def tone_map(pixels: NDArray[np.uint16], transfer: int, wide_gamut: bool) -> NDArray[np.uint8]:
    """`(height, width, 3)` PQ or HLG code values to 8-bit BT.709, with the highlights rolled off."""
    signal = pixels.astype(np.float32) / 65535
    light = _pq_nits(signal) if transfer == PQ else _hlg_nits(signal)
    if wide_gamut:
        light = (light @ _BT2020_TO_BT709.T).clip(0)
    peak = light.max(axis=2, keepdims=True).clip(1e-6)
    level = peak / np.clip(np.percentile(peak, 99), *_WHITE_NITS)
    level = np.minimum(level, _KNEE) + (1 - _KNEE) * np.tanh((level - _KNEE).clip(0) / (1 - _KNEE))
    return (255 * (light * level / peak) ** (1 / 2.4)).round().astype(np.uint8)


def _pq_nits(signal: NDArray[np.floating]) -> NDArray[np.floating]:
    power = signal ** (1 / 78.84375)
    return 10000 * ((power - 0.8359375).clip(0) / (18.8515625 - 18.6875 * power)) ** (1 / 0.1593017578125)


def _hlg_nits(signal: NDArray[np.floating]) -> NDArray[np.floating]:
    """On the reference display of 1,000 nits."""
    bright = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
    scene = np.where(signal <= 0.5, signal**2 / 3, bright)
    return 1000 * scene * (scene @ _BT2020_LUMA)[..., None] ** 0.2
