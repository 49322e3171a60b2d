"""Writing captions word by word: beam search for results, sampling for self-critical training."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Protocol

import torch
from torch import Tensor

from densecap_hf.tokenization import BOS, EOS, PAD, UNK

_RUNNER_UP_SHARE = 0.75


class Decoder(Protocol):
    """Some events' unfinished captions, an equal number for each."""

    events: int
    device: torch.device

    def step(self, words: Tensor) -> Tensor:
        """Add `(events, beams)` words; return the next word's probabilities, `(events, beams, vocab)`."""

    def keep(self, events: Tensor, beams: Tensor) -> None:
        """Go on with the `(kept,)` events alone, and of each with its `(kept, new_beams)` captions."""


class Ensemble:
    """A decoder whose word distribution is the mean of its members'."""

    def __init__(self, members: Sequence[Decoder]) -> None:
        self.members = members
        self.events = members[0].events
        self.device = members[0].device

    def step(self, words: Tensor) -> Tensor:
        return torch.stack([member.step(words) for member in self.members]).mean(dim=0)

    def keep(self, events: Tensor, beams: Tensor) -> None:
        for member in self.members:
            member.keep(events, beams)


class Restricted:
    """A decoder that gives the probability of some words to their alternatives.

    The rest of the sentence so stays as it was. A bar alone would send the search to another sentence.
    """

    def __init__(self, decoder: Decoder, alternatives: Tensor, barred: Tensor, once: bool) -> None:
        """
        Args:
            alternatives: `(vocab,)`, the words that can stand for one another.
            barred: `(events, vocab)`, those of them that an event's caption may not have.
            once: Lift the bar when a caption has one of the alternatives.
        """
        self.decoder, self.events, self.device, self.once = decoder, decoder.events, decoder.device, once
        self.alternatives, self.barred = alternatives.nonzero()[:, 0], barred[:, None, alternatives]

    def step(self, words: Tensor) -> Tensor:
        lifted = torch.isin(words, self.alternatives) & self.once
        self.barred = self.barred & ~lifted[..., None]
        chances = self.decoder.step(words)
        whole = chances[..., self.alternatives]
        allowed = whole.masked_fill(self.barred, 0)
        shares = allowed / allowed.sum(dim=-1, keepdim=True).clamp(min=1e-30)
        return chances.index_copy(-1, self.alternatives, shares * whole.sum(dim=-1, keepdim=True))

    def keep(self, events: Tensor, beams: Tensor) -> None:
        self.barred = self.barred[events[:, None], beams]
        self.decoder.keep(events, beams)


@dataclass(frozen=True)
class Rules:
    """What a caption may be: 1 to `max_words` known words, with no word doubled and no pair said twice."""

    max_words: int
    never_first: tuple[int, ...] = ()
    never_last: tuple[int, ...] = ()
    never: tuple[int, ...] = ()
    never_after: Mapping[int, Tensor] = field(default_factory=dict)
    """For some words, a mask of those that can't come next."""

    def forbidden(self, history: Tensor, vocab_size: int) -> Tensor:
        """The words that can't follow `(events, beams, length)` captions, which open with BOS."""
        written, last = history.shape[-1] - 1, history[..., -1:]
        shape = (*history.shape[:-1], vocab_size)
        mask = torch.full(shape, written == self.max_words, device=history.device)
        mask[..., [PAD, BOS, UNK, *self.never]] = True
        mask.scatter_(-1, last, True)
        mask.scatter_(-1, history[..., 1:].masked_fill(history[..., :-1] != last, PAD), True)
        for word, barred in self.never_after.items():
            mask[last[..., 0] == word] |= barred.to(mask.device)
        if written == 0:
            mask[..., list(self.never_first)] = True
        if written == self.max_words - 1:
            mask[..., list(self.never_last)] = True
        mask[..., EOS] = torch.isin(last[..., 0], last.new_tensor([BOS, *self.never_last]))
        return mask


@dataclass(frozen=True)
class Caption:
    """`log_probability` counts the end marker, which `words` leaves out.

    `runners_up` are the other captions that the search finished and that score nearly as well.
    """

    words: list[int]
    log_probability: float
    runners_up: list[Caption] = field(default_factory=list, repr=False)

    @property
    def score(self) -> float:
        """s_c: the probability of a typical word, which unlike the product doesn't shrink with length."""
        return math.exp(self.log_probability / (len(self.words) + 1))


def beam_search(decoder: Decoder, rules: Rules, width: int, length_penalty: float = 0.0) -> list[Caption]:
    """Each event's best caption, by its log-probability over its length to the power of `length_penalty`.

    At 0 that is the most probable caption, which is often a fragment such as "a man".
    """
    best = [Caption([], -torch.inf)] * decoder.events
    active = torch.arange(decoder.events, device=decoder.device)
    history = active.new_full((len(active), 1, 1), BOS)
    scores = torch.zeros(len(active), 1, device=decoder.device)
    best_merit = scores[:, 0] - torch.inf
    longest, endings = rules.max_words + 1, []
    for length in range(1, longest + 1):
        totals = scores[..., None] + decoder.step(history[..., -1]).clamp(min=1e-30).log()
        vocab_size = totals.shape[-1]
        totals.masked_fill_(rules.forbidden(history, vocab_size), -torch.inf)

        ended, beam = totals[..., EOS].max(dim=1)
        merit = ended / length**length_penalty
        for row in (merit > best_merit).nonzero()[:, 0].tolist():
            best[active[row]] = Caption(history[row, beam[row], 1:].tolist(), float(ended[row]))
        best_merit = best_merit.maximum(merit)

        endings.append((active, history[..., 1:], totals[..., EOS].clone()))
        totals[..., EOS] = -torch.inf
        scores, choice = totals.flatten(1).topk(min(width, totals[0].numel()))
        # An event is done when no beam could win even if all its further words were certain.
        rows = (scores[:, 0] / longest**length_penalty > best_merit).nonzero()[:, 0]
        if not len(rows):
            break
        active, scores, best_merit, choice = active[rows], scores[rows], best_merit[rows], choice[rows]
        parents = choice // vocab_size
        history = torch.cat([history[rows[:, None], parents], choice[..., None] % vocab_size], dim=-1)
        decoder.keep(rows, parents)
    _add_runners_up(best, endings)
    return best


def _add_runners_up(best: list[Caption], endings: list[tuple[Tensor, Tensor, Tensor]]) -> None:
    """Each step's endings are its events, their beams' words, and their log-probabilities if ended there."""
    least = _RUNNER_UP_SHARE * torch.tensor([caption.score for caption in best])
    for events, words, totals in endings:
        close = (totals / (words.shape[-1] + 1)).exp() > least.to(totals.device)[events, None]
        owners = events[:, None].expand_as(close)[close].tolist()
        for event, said, total in zip(owners, words[close].tolist(), totals[close].tolist(), strict=True):
            if said != best[event].words:
                best[event].runners_up.append(Caption(said, total))


def scored(decoder: Decoder, words: list[int]) -> Caption:
    """The given words as the caption of the decoder's one event."""
    path = torch.tensor([BOS, *words, EOS], device=decoder.device)
    chances = [decoder.step(word.view(1, 1))[0, 0, following] for word, following in pairwise(path)]
    return Caption(words, float(torch.stack(chances).clamp(min=1e-30).log().sum()))


def greedy_and_samples(decoder: Decoder, rules: Rules, draws: Tensor) -> Tensor:
    """Each event's greedy caption, then its samples: `(events, 1 + samples, max_words + 1)` padded words.

    Args:
        draws: `(events, samples, max_words + 1)` numbers in [0, 1), one for each word. With the randomness
            given, an event's samples don't depend on what else is in its batch.
    """
    events, samples, steps = draws.shape
    captions = torch.full((events, 1 + samples, 1 + steps), PAD, device=decoder.device)
    captions[..., 0] = BOS
    active = torch.arange(events, device=decoder.device)
    beams = torch.arange(1 + samples, device=decoder.device)
    for step in range(steps):
        history = captions[active, :, : step + 1]
        weights = decoder.step(history[..., -1]).clamp(min=1e-30)
        weights.masked_fill_(rules.forbidden(history, weights.shape[-1]), 0)
        cumulative = weights[:, 1:].cumsum(dim=-1)
        drawn = torch.searchsorted(cumulative, (1 - draws[active, :, step, None]) * cumulative[..., -1:])
        words = torch.cat([weights[:, :1].argmax(dim=-1), drawn[..., 0]], dim=1)
        words.masked_fill_((history == EOS).any(dim=-1), PAD)
        captions[active, :, step + 1] = words
        rows = ((words != PAD) & (words != EOS)).any(dim=1).nonzero()[:, 0]
        if not len(rows):
            break
        active = active[rows]
        decoder.keep(rows, beams.expand(len(rows), -1))
    return captions[..., 1:]
