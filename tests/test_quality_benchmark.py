import av
import numpy as np
from pytest import approx
from videos import write_video

from benchmarks.quality.form import form_faults
from benchmarks.quality.sets import Item, stitched
from benchmarks.quality.timelines import timeline_report
from training.evaluation.predictions import even_splits


def test_stitched_videos_cut_where_the_truth_says_and_the_bootstrap_brackets_the_score(tmp_path):
    clips = [
        Item(
            str(seed),
            write_video(tmp_path / f"{seed}.mp4", [(10, seed)], fps=3),
            10,
            [(0, 10)],
            [[str(seed)]],
        )
        for seed in range(8)
    ]
    items = stitched(clips, tmp_path / "first", count=4)
    for item, again in zip(items, stitched(clips, tmp_path / "second", count=4), strict=True):
        assert item.path.read_bytes() == again.path.read_bytes()
        with av.open(item.path) as video:
            frames = np.array([frame.to_ndarray(format="rgb24") for frame in video.decode(video=0)], float)
        changes = np.abs(np.diff(frames, axis=0)).mean(axis=(1, 2, 3))
        cuts = np.sort(np.argsort(-changes)[: len(item.spans) - 1] + 1) / 3
        assert [*cuts, len(frames) / 3] == approx([end for _, end in item.spans])

    assert timeline_report(items, [item.spans for item in items]).intervals()["F1"] == (100, 100)
    late = timeline_report(items, [np.add(item.spans, 0.25) for item in items])
    assert late.scores["boundary error (s)"] == approx(0.25)
    half = timeline_report(items, [item.spans for item in items[:2]] + [even_splits(1, 2)] * 2)
    low, high = half.intervals()["F1"]
    assert low < half.scores["F1"] == 50 < high


def test_each_fault_of_form_is_counted():
    faulty = [
        "He then runs.",
        "a man runs.",
        "A man runs",
        "A <unk> runs.",
        "A man a man runs.",
        "A man and the.",
    ]
    clean = ["A man and a woman dance.", "A cat sits.", "A cat sits."]
    counts = form_faults([faulty, clean])
    assert {name: count for name, count in counts.items() if count != 1}.keys() == {
        "captions",
        "mean words",
        "distinct",
    }
