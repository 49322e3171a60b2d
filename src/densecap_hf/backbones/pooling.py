"""SigLIP's attention pooling, with the same result for a small part of the work."""

import torch
from torch import Tensor, nn


class ProbeAttention(nn.Module):
    """With one query, the keys' and values' projections can be applied once instead of to each token."""

    def __init__(self, attention: nn.MultiheadAttention) -> None:
        super().__init__()
        self.attention = attention

    def forward(self, probe: Tensor, tokens: Tensor, _: Tensor) -> tuple[Tensor, None]:
        """`(pictures, 1, dim)` copies of one probe, and `(pictures, tokens, dim)`."""
        heads, size = self.attention.num_heads, self.attention.head_dim
        to_query, to_key, to_value = self.attention.in_proj_weight.view(3, heads, size, -1)
        # The keys' bias raises all scores alike, which the softmax undoes.
        query_bias, _, value_bias = self.attention.in_proj_bias.view(3, heads, size)
        query = (to_query @ probe[0, 0] + query_bias) / size**0.5
        weights = (tokens @ torch.einsum("hs,hsd->dh", query, to_key)).softmax(dim=1)
        values = torch.einsum("phd,hsd->phs", weights.mT @ tokens, to_value) + value_bias
        return self.attention.out_proj(values.flatten(1))[:, None], None
