"""What lets a captioner that was trained on text read real pictures.

Only about an eighth of a picture's embedding is what its captions say. The rest, a network that has seen
only text can't be taught to ignore, so both readings here are fixed before training and use nothing but
the similarity of pictures to text, which the backbone has learnt.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from densecap_hf.models.pooling import rescale

_SHARPNESS = 30.0
_OWN_SHARE = 0.6
_WORD_PULL = 18.0
_KINSHIP_SCALE = 20.0
"""Large, or one number would be lost among a picture's hundreds."""


class Anchors(nn.Module):
    """`prototypes` are the centres of clusters of captions. `word_axes` span the word embeddings' space."""

    prototypes: Tensor
    word_axes: Tensor

    def __init__(self, prototypes: int, feature_dim: int, embedding_size: int) -> None:
        super().__init__()
        self.register_buffer("prototypes", torch.zeros(prototypes, feature_dim))
        self.register_buffer("word_axes", torch.zeros(embedding_size, feature_dim))

    @staticmethod
    def output_dim(feature_dim: int) -> int:
        return 2 * feature_dim + 1

    def forward(self, events: Tensor, surroundings: Tensor) -> Tensor:
        """Each event's picture, and that of the rest of its video as far as the two are alike.

        A frame or two leave the activity in doubt far more often than a video of it does. How alike they
        are also tells a step of a longer activity from a scene of its own, and people word those differently.
        """
        kinship = F.cosine_similarity(events, surroundings)[:, None].relu()
        views = self.familiar(events), kinship * self.familiar(surroundings), _KINSHIP_SCALE * (kinship - 0.3)
        return torch.cat(views, dim=-1)

    def familiar(self, pictures: Tensor) -> Tensor:
        """`(n, feature_dim)` pictures, each drawn most of the way to the prototypes that it resembles."""
        pictures = F.normalize(pictures, dim=-1)
        shares = (_SHARPNESS * F.linear(pictures, self.prototypes)).softmax(dim=-1)
        return rescale(F.normalize(shares @ self.prototypes, dim=-1) + _OWN_SHARE * pictures)

    def as_words(self, pictures: Tensor) -> Tensor:
        """`(n, embedding_size)`: near to the embeddings of the words that the pictures show."""
        return _WORD_PULL * F.linear(F.normalize(pictures, dim=-1), self.word_axes)
