"""The shipped checkpoint on real footage, with the real backbone."""

import json
import re

import numpy as np
import pytest
from launching import run
from transformers import pipeline
from videos import write_video

from densecap_hf.configuration import CAPTIONERS
from densecap_hf.demo.samples import gather_examples, sample_video
from densecap_hf.pipeline import DEFAULT_CHECKPOINT


@pytest.fixture(scope="module")
def captioner():
    return pipeline("dense-video-captioning")


def test_it_is_small_and_names_no_place_on_any_machine():
    files = list(DEFAULT_CHECKPOINT.iterdir())
    assert sum(file.stat().st_size for file in files) <= 30_000_000
    for file in files:
        assert file.suffix == ".safetensors" or '"/' not in file.read_text()


def test_three_scenes_are_three_events_about_what_they_show(captioner, tmp_path):
    story = captioner(gather_examples([], tmp_path)["Three photographs"])
    assert [event["end"] for event in story] == pytest.approx([6.4, 12.8, 19.2], abs=0.05)
    cheetah, _, lion = (event["caption"].lower() for event in story)
    assert re.search("cheetah|tiger|animal|lion", cheetah) and re.search("lion|animal", lion)


def test_a_woman_who_lifts_weights_is_said_to(captioner, shared):
    story = captioner(shared / "data/videos/v_GGSY1Qvo990.mp4")
    longest = max(story, key=lambda event: event["end"] - event["start"])
    assert re.search("(woman|girl|lady) .*(lift|weight|barbell)", longest["caption"])
    assert not re.search(r"\b(he|his|him)\b", longest["caption"])


def test_bottles_on_a_table_are_not_said_to_be_a_man(captioner, shared):
    (event,) = captioner(shared / "data/videos/bottle-detection.mp4")
    assert "bottle" in event["caption"].lower() and "man" not in event["caption"]


@pytest.mark.parametrize("level", [0, 128, 255])
def test_a_blank_video_is_called_blank(captioner, tmp_path, level):
    write_video(tmp_path / "blank.mp4", [(9, 0)], edit=lambda picture: np.full_like(picture, level))
    (event,) = captioner(tmp_path / "blank.mp4")
    assert (event["start"], event["end"], event["caption"]) == (0, 9, "The screen is blank.")


def test_a_rare_subject_is_named_and_not_taken_for_a_person(captioner):
    (event,) = captioner(sample_video())
    assert re.search("earth|planet|globe", event["caption"].lower())


def test_it_can_be_fine_tuned_to_say_words_that_it_lacks(tmp_path):
    videos = [write_video(tmp_path / f"videos/{seed}.mp4", [(4, seed)], fps=2) for seed in range(3)]
    (tmp_path / "events.json").write_text(json.dumps({path.stem: ["A quokka hops."] for path in videos}))
    source = {
        "annotations": {"train": str(tmp_path / "events.json"), "holdout": 1},
        "videos": str(videos[0].parent),
    }
    stages = dict.fromkeys(["context", "ranker", "topic_predictor", "scst"])
    stages |= {name: {"epochs": 30, "learning_rate": 0.005} for name in CAPTIONERS}
    recipe = {"output": str(tmp_path / "mine"), "init_from": "default", "data": [source], "stages": stages}
    (tmp_path / "recipe.json").write_text(json.dumps(recipe))
    run(tmp_path / "recipe.json")
    (event,) = pipeline("dense-video-captioning", model=recipe["output"])(videos[0], segments=[(0, 4)])
    assert event["caption"] == "A quokka hops."
