"""Which events to report: the report's ranked list, or a story. Ranges are half-open, in segments."""

from collections.abc import Iterator
from itertools import groupby, pairwise

import numpy as np
from numpy.typing import NDArray

from densecap_hf.events import Event

RANKER_WEIGHT = 0.5
"""The share of an event's cost that the ranker's full confidence in it takes off."""
DOUBLING_SEGMENTS = 470
"""An event's scatter counts double at this length, so a long one is cut at a smaller change."""
_CHANGE_REACH = 4
_SHORTEST_PAUSE = 2


def shortlist(scores: NDArray[np.float32], threshold: float, at_least: int) -> NDArray[np.int64]:
    """The candidates above the threshold, best first, topped up with the next best."""
    return np.argsort(-scores, kind="stable")[: max(at_least, int((scores > threshold).sum()))]


def best_events(events: list[Event], count: int) -> list[Event]:
    return sorted(events, key=lambda event: -event["score"])[:count]


def chapters(
    features: NDArray[np.float32], blank: NDArray[np.bool_], longest: int
) -> Iterator[tuple[int, int]]:
    """Cut a video around its blank pauses, and then at its greatest changes until no part is too long."""
    cuts, position = {0, len(blank)}, 0
    for is_blank, run in groupby(blank):
        start, position = position, position + len(list(run))
        if is_blank and position - start >= _SHORTEST_PAUSE:
            cuts |= {start, position}
    for start, end in pairwise(sorted(cuts)):
        while end - start > longest:
            places = range(start + (longest + 1) // 2, min(start + longest, end - longest // 4) + 1)
            cut = max(places, key=lambda place: _change(features, place))
            yield start, cut
            start = cut
        yield start, end


def _change(features: NDArray[np.float32], place: int) -> float:
    before, after = features[max(0, place - _CHANGE_REACH) : place], features[place : place + _CHANGE_REACH]
    return float(np.linalg.norm(before.mean(axis=0) - after.mean(axis=0)))


def every_range(segments: int) -> NDArray[np.int64]:
    return np.stack(np.triu_indices(segments + 1, k=1), axis=1)


def partition(
    features: NDArray[np.float32], scores: NDArray[np.float32], event_cost: float
) -> NDArray[np.int64]:
    """The indices in `every_range` of the events that tile a chapter at the least cost, in order.

    An event costs the scatter of its features about their mean, plus `event_cost`, which is what stops
    one scene from being cut up.

    Args:
        features: `(segments, dim)`, of unit length.
        scores: The ranker's, for `every_range`.
    """
    count = len(features)
    start, end = every_range(count).T
    gram = features.astype(np.float64) @ features.T
    area = np.pad(gram.cumsum(axis=0).cumsum(axis=1), (1, 0))
    energy = np.pad(gram.diagonal().cumsum(), (1, 0))
    squared_sum = area[end, end] + area[start, start] - 2 * area[start, end]
    scatter = energy[end] - energy[start] - squared_sum / (end - start)
    costs = scatter * (1 + (end - start) / DOUBLING_SEGMENTS) + event_cost * (1 - RANKER_WEIGHT * scores)

    index = np.zeros((count + 1, count + 1), dtype=np.int64)
    index[start, end] = np.arange(len(start))
    least, opening = np.zeros(count + 1), np.zeros(count + 1, dtype=np.int64)
    for stop in range(1, count + 1):
        totals = least[:stop] + costs[index[:stop, stop]]
        opening[stop], least[stop] = totals.argmin(), totals.min()
    chosen, stop = [], count
    while stop:
        chosen.append(index[opening[stop], stop])
        stop = int(opening[stop])
    return np.array(chosen[::-1])


def join_repeats(story: list[Event]) -> list[Event]:
    """Neighbours with one caption become one event, whose scores are their means by length."""
    joined = []
    for caption, group in groupby(story, key=lambda event: event["caption"]):
        events = list(group)
        lengths = [event["end"] - event["start"] for event in events]
        scores = [(event["proposal_score"], event["caption_score"]) for event in events]
        means = np.average(scores, axis=0, weights=lengths)
        joined.append(make_event(events[0]["start"], events[-1]["end"], caption, *means))
    return joined


def shorten_story(story: list[Event], count: int) -> list[Event]:
    """The best events, in time order. Each caption is kept once, as two could now be neighbours."""
    distinct = {event["caption"]: event for event in reversed(best_events(story, len(story)))}
    kept = story if len(story) <= count else best_events(list(distinct.values()), count)
    return sorted(kept, key=lambda event: event["start"])


def make_event(start: float, end: float, caption: str, proposal_score: float, caption_score: float) -> Event:
    return {
        "start": float(start),
        "end": float(end),
        "caption": caption,
        "score": float(proposal_score) * float(caption_score),
        "proposal_score": float(proposal_score),
        "caption_score": float(caption_score),
    }
