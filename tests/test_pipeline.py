import json
import shutil
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tiny import tiny_checkpoint
from transformers import pipeline
from videos import write_video

from densecap_hf import BatchError, CheckpointError, InputError, VideoError
from densecap_hf.narration import BLANK_CAPTION
from densecap_hf.pipeline import load_pipeline
from densecap_hf.segments import SEGMENT_SECONDS, VideoFeatures

KEYS = ["start", "end", "caption", "score", "proposal_score", "caption_score"]


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    return tiny_checkpoint(tmp_path_factory.mktemp("checkpoint"))


@pytest.fixture(scope="module")
def captioner(checkpoint):
    return pipeline("dense-video-captioning", model=checkpoint)


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    paths = [tmp_path_factory.mktemp("clips") / name for name in ("a.mp4", "b.mp4")]
    write_video(paths[0], scenes=[(9, 0), (11, 1)])
    write_video(paths[1], scenes=[(3, 2)])
    return paths


def scenes(lengths, seed=0, blank=()):
    """Features of distinct scenes, each of so many segments."""
    random = np.random.default_rng(seed)
    scene = np.repeat(np.arange(len(lengths)), lengths)
    features = random.normal(size=(len(lengths), 16))[scene] + 0.05 * random.normal(size=(len(scene), 16))
    edges = np.arange(len(scene) + 1) * SEGMENT_SECONDS
    return VideoFeatures(features.astype(np.float32), edges[-1], edges, np.isin(scene, blank))


def spans(events):
    return [(event["start"], event["end"]) for event in events]


def test_a_story_changes_where_the_video_does(captioner, clips):
    story = captioner(clips[0])
    assert spans(story) == [(0, 9), (9, 20)]
    assert [list(event) for event in json.loads(json.dumps(story))] == [KEYS, KEYS]


def test_paths_lists_generators_and_features_give_the_same_events(captioner, clips):
    alone = [captioner(str(path)) for path in clips]
    assert captioner(clips) == captioner(tuple(clips), batch_size=2) == alone
    assert captioner([captioner.extractor.extract(clips[0]), clips[1]]) == alone
    assert captioner([]) == []
    endless = captioner(clips[number % 2] for number in range(10**9))
    assert [next(endless), next(endless)] == alone


def test_ranked_is_the_best_by_both_scores(captioner):
    video = scenes([9, 5, 14])
    many, few = captioner(video, select="ranked"), captioner(video, select="ranked", top_k=3)
    assert len(set(spans(many))) == 10
    assert spans(few) == spans(many)[:3]
    assert [event["score"] for event in many] == sorted((event["score"] for event in many), reverse=True)
    assert all(event["score"] == event["proposal_score"] * event["caption_score"] for event in many)


def test_given_segments_keep_their_times_and_order(captioner, clips):
    asked = [(12.5, 20), (0, 4.5), (3.0, 3.1), (0, 4.5)]
    events = captioner(clips[0], segments=asked)
    assert spans(events) == asked
    assert [each["caption"] for each in events] == [
        captioner(clips[0], segments=[s])[0]["caption"] for s in asked
    ]
    assert captioner(clips[0], segments=[]) == []


def test_options_given_to_the_factory_are_defaults(checkpoint, clips):
    ranked = pipeline("dense-video-captioning", model=checkpoint, select="ranked", top_k=4)
    assert (len(ranked(clips[0])), len(ranked(clips[0], top_k=2))) == (4, 2)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"select": "best"}, "'story' or 'ranked'"),
        ({"top_k": 0}, "top_k"),
        ({"captioners": ["lstm"]}, "vanilla"),
        ({"segments": [(4, 2)]}, "span 1.*reversed"),
        ({"segments": [(0, 1), (30, 40)]}, r"a\.mp4.*span 2.*out of range"),
        ({"segments": [(0, 1)], "top_k": 1}, "no select or top_k"),
    ],
)
def test_a_bad_option_is_named(captioner, clips, options, cause):
    with pytest.raises(InputError, match=cause):
        captioner(clips[0], **options)


def test_a_bad_file_is_named_and_costs_a_list_no_other_result(captioner, clips, tmp_path):
    with pytest.raises(VideoError, match=r"gone\.mp4"):
        captioner(tmp_path / "gone.mp4")
    with pytest.raises(BatchError, match=r"gone\.mp4.*1 of 2") as raised:
        captioner([tmp_path / "gone.mp4", clips[1]])
    assert raised.value.results[1] == captioner(clips[1])


def test_a_saved_pipeline_stands_alone(checkpoint, clips, tmp_path):
    first = shutil.copytree(checkpoint, tmp_path / "first")
    original = load_pipeline(first)
    expected = original(clips[0])
    original.save_pretrained(tmp_path / "second")
    shutil.rmtree(first)
    assert str(tmp_path) not in (tmp_path / "second/config.json").read_text()
    assert pipeline("dense-video-captioning", model=tmp_path / "second")(clips[0]) == expected


@pytest.mark.parametrize("name", ["config.json", "model.safetensors", "tokenizer.json"])
@pytest.mark.parametrize("kept", [None, 50])
def test_a_checkpoint_with_a_file_missing_or_cut_is_refused_in_one_line(checkpoint, tmp_path, name, kept):
    folder = shutil.copytree(checkpoint, tmp_path / "copy")
    (folder / name).unlink()
    if kept:
        (folder / name).write_bytes((checkpoint / name).read_bytes()[:kept])
    with pytest.raises(CheckpointError, match="copy") as raised:
        load_pipeline(folder)
    assert "\n" not in str(raised.value)


def test_blank_stretches_get_no_invented_activity(captioner):
    video = scenes([3, 6, 4], blank=[0, 2])
    story = captioner(video)
    assert [event["caption"] == BLANK_CAPTION for event in story] == [True, False, True]
    assert spans(story) == list(pairwise(video.edges[[0, 3, 9, 13]]))
    assert captioner(video, top_k=1) == [story[1]]
    assert captioner(video, select="ranked", top_k=1)[0]["caption"] != BLANK_CAPTION
    whole, dark = captioner(video, segments=[(0, video.duration), (0, 4)])
    assert (whole["caption"], dark["caption"]) == (story[1]["caption"], BLANK_CAPTION)


def test_a_long_story_keeps_to_its_scenes_throughout(captioner):
    lengths = np.random.default_rng(0).integers(10, 40, size=130)
    video = scenes(lengths)
    story = captioner(video)
    assert video.duration > 6000
    assert {event["end"] for event in story} <= set(video.edges[lengths.cumsum()])
    assert len(story) > 60


videos = st.builds(
    scenes,
    st.lists(st.integers(1, 40), min_size=1, max_size=8),
    st.integers(0, 99),
    st.lists(st.integers(0, 7), max_size=2),
)


@given(videos, st.integers(1, 4))
def test_a_story_tiles_the_video_and_never_repeats_itself(captioner, video, top_k):
    story, short = captioner(video), captioner(video, top_k=top_k)
    assert (story[0]["start"], story[-1]["end"]) == (0, video.duration)
    assert all(first["end"] == second["start"] for first, second in pairwise(story))
    assert short == [event for event in story if event in short] and 1 <= len(short) <= top_k
    for events in (story, short):
        assert all(first["caption"] != second["caption"] for first, second in pairwise(events))


@given(videos, st.sampled_from(["story", "ranked"]))
def test_events_lie_inside_the_video_and_are_the_same_each_time(captioner, video, select):
    events = captioner(video, select=select)
    assert events and events == captioner(video, select=select)
    for event in events:
        assert 0 <= event["start"] < event["end"] <= video.duration
        assert 0 <= event["score"] <= 1
        assert (
            event["caption"][0].isupper() and event["caption"].endswith(".") and "<" not in event["caption"]
        )
