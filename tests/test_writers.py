import json
import re
from html.parser import HTMLParser

import av
import pytest
import srt
import webvtt
from hypothesis import example, given
from hypothesis import strategies as st
from videos import write_video

from densecap_hf.annotations import parse_submission
from densecap_hf.writers import CaptionedVideo, to_activitynet, to_html, to_json, to_srt, to_text, to_vtt
from densecap_hf.writers.subtitles import WORD_JOINER

MARKUP = ["<script>", "</i>", "&amp;", "-->", "{\\an8}", "\\N", "\n\n", "\r", "NOTE ", "1\n", "\"'", " "]
LETTERS = st.text(st.characters(categories=["L", "N", "P", "S"]), min_size=1, max_size=8)
CAPTIONS = st.lists(LETTERS | st.sampled_from(MARKUP), min_size=1, max_size=6).map("".join).filter(str.strip)


def event(start, end, caption):
    scores = {"score": 0.25, "proposal_score": 0.5, "caption_score": 0.5}
    return {"start": start, "end": end, "caption": caption, **scores}


EVENTS = st.lists(
    st.builds(
        lambda start, length, caption: event(start, start + length, caption),
        st.floats(0, 80_000),
        st.floats(0.002, 5_000),
        CAPTIONS,
    ),
    max_size=6,
)


def assert_same_events(cues, events):
    assert len(cues) == len(events)
    for (start, end, text), wanted in zip(cues, sorted(events, key=lambda e: e["start"]), strict=True):
        assert (start, end) == pytest.approx((wanted["start"], wanted["end"]), abs=0.000501)
        assert text.split() == wanted["caption"].split()


@given(EVENTS)
@example([event(59.9996, 3599.9996, "Rounds up.")])
def test_another_parser_reads_the_same_events_from_vtt(events):
    def seconds(time):
        return time.in_seconds() + time.milliseconds / 1000

    cues = webvtt.from_string(to_vtt(events))
    assert_same_events([(seconds(c.start_time), seconds(c.end_time), c.text) for c in cues], events)


@given(EVENTS)
def test_another_parser_reads_the_same_events_from_srt(events):
    cues = [
        (cue.start.total_seconds(), cue.end.total_seconds(), cue.content.replace(WORD_JOINER, ""))
        for cue in srt.parse(to_srt(events))
    ]
    assert_same_events(cues, events)


def test_a_player_finds_no_markup_in_srt(tmp_path):
    caption = "<i>a</i> <font color=red>b</font> {\\an8} c"
    (tmp_path / "a.srt").write_text(to_srt([event(1, 2, caption)]), encoding="utf-8")
    with av.open(tmp_path / "a.srt") as container:
        [cue] = next(container.demux()).decode()
    assert cue.ass.decode().replace(WORD_JOINER, "").endswith(caption)


def test_an_instant_still_gets_a_cue_with_a_length():
    assert "00:00:01.000 --> 00:00:01.001" in to_vtt([event(1, 1, "A flash.")])


@given(EVENTS)
def test_json_formats_read_back_exactly(events):
    videos = [CaptionedVideo("folder/v_é.1.mp4", 90_000, events)]
    assert json.loads(to_json(videos)) == {"folder/v_é.1.mp4": events}
    predictions = [{"timestamp": (e["start"], e["end"]), "sentence": e["caption"]} for e in events]
    assert parse_submission(json.loads(to_activitynet(videos))) == {"v_é.1": predictions}


def test_text_is_aligned_and_carries_no_terminal_codes():
    video = CaptionedVideo(
        "a\x1b[2J\udcff.mp4", 3725, [event(0, 59.96, "One."), event(60, 3725, "Two\nlines.")]
    )
    assert to_text([video]).splitlines() == [
        "a\\x1b[2J\\udcff.mp4",
        "     0:00.0 -    1:00.0  One.",
        "     1:00.0 - 1:02:05.0  Two\\nlines.",
    ]


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(source)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, text):
        self.texts.append(text)


def test_html_has_a_bar_and_a_thumbnail_an_event_and_keeps_text_as_text(tmp_path):
    name, caption = '<b onclick="x">&.mp4', '"><script>alert(1)</script>'
    video = write_video(tmp_path / name)
    events = [event(0, 4, caption), event(2, 8, "Overlaps."), event(4, 8, "Follows.")]
    page = Page(to_html(CaptionedVideo(str(video), 8, events)))

    assert name in page.texts and caption in page.texts
    assert not any(tag == "script" or "onclick" in attributes for tag, attributes in page.tags)
    pictures = [attributes["src"] for tag, attributes in page.tags if tag == "img"]
    assert len(set(pictures)) == 3 and all(src.startswith("data:image/jpeg") for src in pictures)
    bars = [attributes for _, attributes in page.tags if attributes.get("class") == "dc-bar"]
    assert bars[0]["title"] == caption
    places = [re.search(r"row:(\d);margin-left:(\d+).*width:(\d+)", bar["style"]).groups() for bar in bars]
    assert places == [("1", "0", "50"), ("2", "25", "75"), ("1", "50", "50")]
