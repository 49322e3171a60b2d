from itertools import combinations, pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from densecap_hf.selection import (
    DOUBLING_SEGMENTS,
    RANKER_WEIGHT,
    chapters,
    every_range,
    partition,
    shortlist,
)


@given(st.integers(1, 7), st.floats(0.1, 2), st.integers(0, 999))
def test_a_story_is_the_cheapest_of_all_tilings(segments, event_cost, seed):
    random = np.random.default_rng(seed)
    features = random.normal(size=(segments, 3)).astype(np.float32)
    ranges = list(map(tuple, every_range(segments)))
    scores = random.random(len(ranges), dtype=np.float32)

    def cost(tiling):
        parts = [features[start:end] for start, end in tiling]
        scatter = sum(
            part.var(axis=0).sum() * len(part) * (1 + len(part) / DOUBLING_SEGMENTS) for part in parts
        )
        return scatter + sum(event_cost * (1 - RANKER_WEIGHT * scores[ranges.index(each)]) for each in tiling)

    cuts = (each for count in range(segments) for each in combinations(range(1, segments), count))
    least = min(cost(list(pairwise([0, *each, segments]))) for each in cuts)
    assert cost([ranges[index] for index in partition(features, scores, event_cost)]) == pytest.approx(
        least, abs=1e-4
    )


@given(st.lists(st.booleans(), min_size=1, max_size=80), st.integers(2, 20))
def test_chapters_tile_the_video_and_none_is_too_long(blank, longest):
    features = np.random.default_rng(0).normal(size=(len(blank), 3)).astype(np.float32)
    found = list(chapters(features, np.array(blank), longest))
    assert [segment for start, end in found for segment in range(start, end)] == list(range(len(blank)))
    assert all(0 < end - start <= longest for start, end in found)


@pytest.mark.parametrize(("change", "events"), [(0, 1), (0.1, 1), (0.4, 2)])
def test_a_long_scene_is_cut_only_where_it_changes(change, events):
    features = np.array([[1, 0]] * 50 + [[1, change]] * 50, dtype=np.float32)
    ranges = every_range(len(features))
    found = ranges[partition(features, np.zeros(len(ranges), dtype=np.float32), event_cost=2.75)]
    assert found[:, 1].tolist() == [50, 100][-events:]


def test_the_shortlist_is_what_passes_the_threshold_topped_up():
    scores = np.array([0.2, 0.9, 0.5, 0.6], dtype=np.float32)
    assert shortlist(scores, 0.5, 1).tolist() == [1, 3]
    assert shortlist(scores, 0.5, 3).tolist() == [1, 3, 2]
