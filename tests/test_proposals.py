import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from densecap_hf.annotations import read_annotations
from densecap_hf.configuration import DenseCaptionConfig
from densecap_hf.events import tiou
from densecap_hf.pipeline import DEFAULT_CHECKPOINT
from densecap_hf.proposals import fit_window_proportions, sliding_windows
from densecap_hf.segments import SEGMENT_SECONDS, VideoFeatures, count_segments


def test_window_lengths_are_the_clusters_means():
    assert fit_window_proportions([0.1, 0.12, 0.14, 0.5, 0.52, 0.54, 0.9, 1.0, 1.1], 3) == [
        0.12,
        0.52,
        0.96667,
    ]
    assert fit_window_proportions([1.0] * 5, 20) == [1.0]


def test_a_window_slides_by_a_quarter_of_its_length():
    assert sliding_windows(16, [0.5]).tolist() == [[0, 8], [2, 10], [4, 12], [6, 14], [8, 16]]


@given(st.integers(1, 5000), st.lists(st.floats(0.01, 1), min_size=1, max_size=20))
def test_windows_are_distinct_and_reach_both_ends(segments, proportions):
    windows = sliding_windows(segments, proportions)
    assert (windows[:, 0] < windows[:, 1]).all()
    assert (windows.min(), windows.max()) == (0, segments)
    assert len(set(map(tuple, windows))) == len(windows)


def test_the_shipped_windows_recall_the_validation_events(shared):
    proportions = DenseCaptionConfig.from_pretrained(DEFAULT_CHECKPOINT).window_proportions
    counts, recalls = [], []
    for video in read_annotations(shared / "data/activitynet/val_1.json").values():
        segments = count_segments(video.duration, SEGMENT_SECONDS)
        edges = VideoFeatures.on_grid(np.zeros((segments, 0)), video.duration, SEGMENT_SECONDS).edges
        windows = edges[sliding_windows(segments, proportions)]
        counts.append(len(windows))
        recalls.append((tiou(video.spans, windows).max(axis=1)[:, None] > [0.3, 0.5, 0.7]).mean())
    print(f"{np.mean(counts):.0f} candidates a video, recall {np.mean(recalls):.3f}")
    assert len(proportions) == 20
    assert np.mean(counts) <= 300
    assert np.mean(recalls) >= 0.95
