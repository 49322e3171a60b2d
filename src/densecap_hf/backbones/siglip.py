"""SigLIP's forward pass, with less work than transformers' own."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

# Early layers need every patch. By these, many say the same, and merging them costs least.
_MERGED_BEFORE_LAYER = {6: 32, 7: 32, 8: 28, 9: 24, 10: 16}
_MEASURED_SHAPE = (12, 196)


def merging_plan(model: Any) -> Mapping[int, int]:
    """How many tokens to merge away before each layer. Empty for a size on which that was not measured."""
    shape = model.config.num_hidden_layers, model.embeddings.num_patches
    return _MERGED_BEFORE_LAYER if shape == _MEASURED_SHAPE else {}


def siglip_embeddings(model: Any, pixels: Tensor, plan: Mapping[int, int]) -> Tensor:
    """With an empty `plan`, this is the model's `pooler_output`."""
    tokens = model.embeddings(pixels)
    sizes, bias = tokens.new_ones(*tokens.shape[:2], 1), None
    for index, layer in enumerate(model.encoder.layers):
        if index in plan:
            tokens, sizes = merge_tokens(tokens, sizes, plan[index])
            # A merged token draws the attention of all the patches that it stands for.
            bias = sizes.log().mT[:, None]
        tokens = layer(tokens, bias)
    head = model.head
    pooled = _attend(head.attention, head.probe[0, 0], model.post_layernorm(tokens), sizes)
    return pooled + head.mlp(head.layernorm(pooled))


def merge_tokens(tokens: Tensor, sizes: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Average `count` of each picture's even tokens into the odd ones most like them (Bolya et al., 2023).

    Args:
        tokens: `(pictures, tokens, dim)`.
        sizes: `(pictures, tokens, 1)`, the patches in each token. Large ones are slower to merge.
    """
    directions, counts = F.normalize(tokens.float(), dim=-1), sizes.float()
    distances = 1 - directions[:, ::2] @ directions[:, 1::2].mT
    costs, partners = (distances / (1 / counts[:, ::2] + 1 / counts[:, 1::2].mT)).min(dim=-1)
    order = costs.argsort(dim=-1, stable=True)
    merged, kept, pictures = order[:, :count], order[:, count:], torch.arange(len(tokens))[:, None]
    sums = torch.cat([tokens * counts, counts], dim=-1)
    even, odd = sums[:, ::2], sums[:, 1::2]
    odd.index_put_((pictures, partners[pictures, merged]), even[pictures, merged], accumulate=True)
    sums, counts = torch.cat([even[pictures, kept], odd], dim=1).split(tokens.shape[-1], dim=-1)
    return (sums / counts).to(tokens), counts.to(sizes)


def _attend(attention: nn.MultiheadAttention, probe: Tensor, tokens: Tensor, sizes: Tensor) -> Tensor:
    """With one query, the keys' and values' projections can be applied once instead of to each token."""
    heads, size = attention.num_heads, attention.head_dim
    to_query, to_key, to_value = attention.in_proj_weight.view(3, heads, size, -1)
    # The keys' bias raises all scores alike, which the softmax undoes.
    query_bias, _, value_bias = attention.in_proj_bias.view(3, heads, size)
    query = (to_query @ probe + query_bias) / size**0.5
    weights = (tokens @ torch.einsum("hs,hsd->dh", query, to_key) + sizes.log()).softmax(dim=1)
    values = torch.einsum("phd,hsd->phs", weights.mT @ tokens, to_value) + value_bias
    return attention.out_proj(values.flatten(1))
