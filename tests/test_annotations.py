import json
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from densecap_hf.annotations import (
    MAX_FILE_BYTES,
    MAX_SPANS,
    Annotation,
    check_spans,
    parse_annotations,
    parse_submission,
    parse_time,
    read_annotations,
    read_segments,
    read_submission,
    video_key,
)
from densecap_hf.errors import InputError

ENTRY = {"duration": 70, "timestamps": [[0, 62.5]], "sentences": ["A caf\u00e9."]}
EVENT = {"timestamp": [0, 62.5], "sentence": "A caf\u00e9."}


@pytest.fixture
def save(tmp_path):
    def write(content, encoding="utf-8"):
        text = content if isinstance(content, str) else json.dumps(content, indent=1, ensure_ascii=False)
        (path := tmp_path / "file.json").write_text(text, encoding, newline="\r\n")
        return path

    return write


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_files_as_windows_saves_and_people_type_them(save, encoding):
    typed = {"Duration": "1:10", "TIMESTAMPS ": [["0", "1:02.5"]], "Sentences": ENTRY["sentences"], "note": 1}
    path = save({" v_a": typed}, encoding)
    assert read_annotations(path) == {"v_a": Annotation(70, [(0, 62.5)], ENTRY["sentences"])}
    assert read_segments(path) == {"v_a": [(0, 62.5)]}
    typed = {"Timestamp": {"start": 0, "End": "00:01:02,500"}, "Sentence": EVENT["sentence"], "score": 1}
    for content in ({"Results": {"a": [typed]}}, {"a": [typed]}):
        assert read_submission(save(content, encoding)) == {"a": [EVENT | {"timestamp": (0, 62.5)}]}


def test_segments_may_be_bare_lists(save):
    assert read_segments(save({"a": [[1, 2]], "b": []})) == {"a": [(1, 2)], "b": []}


def test_ids_compare_with_or_without_the_prefix():
    assert video_key("v_abc") == video_key("abc") != video_key("ABC")
    assert video_key("v_v_abcdefghi") == video_key("v_abcdefghi")


@given(st.integers(0, 10**8))
def test_a_clock_time_is_the_same_float_as_its_seconds(milliseconds):
    minutes, rest = divmod(milliseconds, 60_000)
    seconds = f"{rest // 1000:02}.{rest % 1000:03}"
    clocks = f"{minutes}:{seconds}", f"{minutes // 60}:{minutes % 60:02}:{seconds}"
    assert list(map(parse_time, clocks)) == [milliseconds / 1000] * 2


@pytest.mark.parametrize(
    "value", ["1,5", "1:75", "1:2", "1:61:00", "", "inf", math.nan, True, None, [1], 10**400]
)
def test_what_is_not_clearly_a_time_is_refused(value):
    with pytest.raises(InputError, match="is not a time"):
        parse_time(value)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "the file is empty"),
        ('{"a": {', "not valid JSON: .* line 1"),
        ("[" * 100_000, "not valid JSON"),
        ('{"a": 1, "a": 2}', "the key 'a' is given twice"),
        ([ENTRY], "expected an object whose keys are video ids"),
        ({"results": {}}, "this is a submission"),
        ({"v_a": ENTRY, "a": ENTRY}, "'v_a' and 'a' are the same video"),
        ({"a": {"duration": 1, "timestamps": []}}, "video 'a': 'sentences' is missing"),
        ({"a": ENTRY | {"duration": 0}}, "video 'a': duration: 0 is not above zero"),
        ({"a": ENTRY | {"sentences": []}}, "video 'a': 1 timestamps but 0 sentences"),
        ({"a": ENTRY | {"sentences": [None]}}, "video 'a': sentence 1: expected a sentence"),
        ({"a": ENTRY | {"timestamps": [0, 5]}}, r"video 'a': span 1: expected \[start, end\]"),
        ({"a": ENTRY | {"timestamps": [[0, math.nan]]}}, "video 'a': span 1: NaN is not a time"),
        ({"a": ENTRY | {"timestamps": [[0, 1]] * (MAX_SPANS + 1)}}, "video 'a': more spans than the limit"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_errors_name_the_file_the_entry_and_the_cause(save, content, message):
    with pytest.raises(InputError, match=rf"file\.json: {message}"):
        read_annotations(save(content))


def test_unreadable_files(save, tmp_path):
    with pytest.raises(InputError, match=r"none\.json: No such file"):
        read_submission(tmp_path / "none.json")
    with pytest.raises(InputError, match="save it as UTF-8"):
        read_annotations(path := save({"a": ENTRY}, "cp1252"))
    with path.open("wb") as file:
        file.truncate(MAX_FILE_BYTES + 1)
    with pytest.raises(InputError, match="larger than the limit"):
        read_annotations(path)


keys = st.sampled_from(["results", "a", *ENTRY, *EVENT, "start", "end"])
anything = st.recursive(
    st.none() | st.booleans() | st.floats() | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=3),
    max_leaves=6,
)


@given(keys, anything)
def test_any_json_is_read_or_refused_in_one_line(key, value):
    cases = [
        (parse_annotations, {"a": ENTRY | {key: value}}),
        (parse_submission, {"a": [EVENT | {key: value}]}),
        *((parse, value) for parse in (parse_annotations, parse_submission, check_spans)),
    ]
    for parse, content in cases:
        try:
            assert len(parse(content)) <= len(content)
        except InputError as error:
            assert str(error).isprintable()


def test_spans_to_caption_keep_their_order_and_lose_a_slight_overrun():
    assert check_spans(np.array([[5, 10.4], [0, 2]]), duration=10) == [(5, 10), (0, 2)]


@pytest.mark.parametrize(
    ("span", "fault"),
    [((5, 2), "reversed"), ((-1, 2), "negative"), ((2, 12), "out of range"), ((10, 10.5), "out of range")],
)
def test_faulty_spans_are_refused_for_captioning_and_kept_for_scoring(span, fault):
    with pytest.raises(InputError, match=rf"span 2: \[{span[0]}, {span[1]}\] .*{fault}"):
        check_spans([(0, 1), span], duration=10)
    assert parse_submission({"a": [EVENT | {"timestamp": span}]})["a"][0]["timestamp"] == span


def test_the_public_annotations_load_whole(shared):
    train = read_annotations(shared / "data" / "activitynet" / "train.json")
    assert (len(train), sum(len(video.spans) for video in train.values())) == (10_009, 37_421)
