"""The words for people, and the directions that tell from a picture who is in it."""

from collections.abc import Mapping
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from densecap_hf.models.people import People
from training.simulation.text_encoder import TextEncoder

_MEN = ["man", "men", "boy", "boys", "guy", "guys", "gentleman", "male", "males"]
_WOMEN = ["woman", "women", "girl", "girls", "lady", "ladies", "female", "females"]
_MASCULINE = [*_MEN, "he", "him", "his", "himself"]
_FEMININE = [*_WOMEN, "she", "her", "herself"]
_CLAIMS = [*_MEN, *_WOMEN, "people", "child", "children", "kids"]

_PLACES = ["a kitchen", "a beach", "a mountain", "a garden", "a street"]
_THINGS = ["a car", "a cup", "a ball", "a table", "a boat", "a guitar", "a dog"]
_DOINGS = ["talking", "sitting in a room", "cooking", "playing sports", "walking outside", "dancing"]
_DOINGS += ["singing on a stage", "exercising in a gym", "holding something"]


class Directions(NamedTuple):
    """As `People` has them, each of unit length."""

    presence: Tensor
    femininity: Tensor


def directions(encoder: TextEncoder) -> Directions:
    def between(start: list[str], end: list[str]) -> Tensor:
        return F.normalize(encoder.embed(end).mean(dim=0) - encoder.embed(start).mean(dim=0), dim=0)

    empty = _PLACES + _THINGS
    peopled = [f"{who} with {scene}" for scene in empty for who in ("a man", "a woman", "people")]
    men = [f"a {who} {doing}" for doing in _DOINGS for who in ("man", "boy")]
    women = [f"a {who} {doing}" for doing in _DOINGS for who in ("woman", "girl")]
    return Directions(between(empty, peopled), between(men, women))


def people(vocabulary: Mapping[str, int], directions: Directions) -> People:
    def among(words: list[str]) -> Tensor:
        return torch.tensor([word in words for word in sorted(vocabulary, key=vocabulary.__getitem__)])

    made = People(len(vocabulary), len(directions.presence))
    genders = among(_FEMININE).int() - among(_MASCULINE).int()
    words = {"nouns": among([*_CLAIMS, "person"]), "claims": among(_CLAIMS), "genders": genders}
    made.load_state_dict(words | directions._asdict())
    return made
