"""Telling a picture with somebody in it from one without."""

from torch import Tensor
from torch.nn import functional as F

from training.simulation.text_encoder import TextEncoder

PEOPLE = {"man", "woman", "men", "women", "people", "boy", "girl", "boys", "girls", "guy", "lady", "child"}
PEOPLE |= {"kids", "children"}
_PLACES = ["a kitchen", "a beach", "a mountain", "a garden", "a street"]
_THINGS = ["a car", "a cup", "a ball", "a table", "a boat", "a guitar", "a dog"]


def presence(encoder: TextEncoder) -> Tensor:
    """What naming somebody adds to the embedding of a scene, at unit length."""
    empty = _PLACES + _THINGS
    peopled = [f"{who} with {scene}" for scene in empty for who in ("a man", "a woman", "people")]
    return F.normalize(encoder.embed(peopled).mean(dim=0) - encoder.embed(empty).mean(dim=0), dim=0)
