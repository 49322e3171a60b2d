"""Summaries of spans of segments, from running sums, so that a span costs the same at any length."""

import torch
from torch import Tensor
from torch.nn import functional as F

LOCATION_DIM = 4


def running_sums(values: Tensor) -> Tensor:
    """`(videos, segments, dim)` to `(videos, segments + 1, dim)`: entry `i` sums the segments before `i`."""
    return F.pad(values.cumsum(dim=1, dtype=torch.float32), (0, 0, 1, 0))


def mean_between(sums: Tensor, video: Tensor, start: Tensor, end: Tensor) -> Tensor:
    """The mean of each range of segments; zero for an empty one."""
    return (sums[video, end] - sums[video, start]) / (end - start).clamp(min=1)[..., None]


def mean_inside(values: Tensor, spans: Tensor) -> Tensor:
    return mean_between(running_sums(values), *spans.unbind(dim=1))


def mean_outside(sums: Tensor, lengths: Tensor, spans: Tensor) -> Tensor:
    """The mean of the rest of each span's video; zero if there is none."""
    video, start, end = spans.unbind(dim=1)
    total = sums[video, start] + (sums[video, lengths[video]] - sums[video, end])
    return total / (lengths[video] - end + start).clamp(min=1)[:, None]


def rescale(values: Tensor) -> Tensor:
    """Give each vector entries of unit size, as a mean over many segments is shorter than one over few."""
    return F.normalize(values, dim=-1) * values.shape[-1] ** 0.5


def location(spans: Tensor, lengths: Tensor) -> Tensor:
    """`(events, LOCATION_DIM)`: the start, end and length as shares of the video, and the length itself."""
    video, start, end = spans.unbind(dim=1)
    shares = torch.stack([start, end, end - start], dim=1) / lengths[video, None]
    # The cap keeps an hour-long event within what training has seen.
    size = (end - start).clamp(max=128).log()[:, None]
    return torch.cat([4 * shares - 2, size - 2], dim=1)
