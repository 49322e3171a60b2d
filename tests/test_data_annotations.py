import json
import math
import os

import datasets
import pytest
from local_hub import REPO, ROUTES, Handler, Repo, local_hub

from densecap_hf.errors import InputError
from training.data.annotations import AnnotationSource, load_annotations
from training.data.notices import listing
from training.data.topics import cluster_topics

EVENTS = [
    ("v_b", 0, 4.5, "A chef says “hi”, twice."),
    ("v_b", 4.5, 62.5, "He cooks."),
    ("007", 1, 2, "NA"),
]
EXPECTED = [
    ("v_b", [[0, 4.5], [4.5, 62.5]], [["A chef says “hi”, twice."], ["He cooks."]]),
    ("007", [[1, 2]], [["NA"]]),
]
ROWS = [dict(zip(["video", "start", "end", "caption"], event, strict=True)) for event in EVENTS]
CSV = 'video,start,end,caption\nv_b,0,4.5,"A chef says “hi”, twice."\nv_b,4.5,62.5,He cooks.\n007,1,2,NA\n'
ACTIVITYNET = {
    video: {"duration": 70, "timestamps": spans, "sentences": [f" {first}" for [first] in sentences]}
    for video, spans, sentences in EXPECTED
}
YOUCOOK = {
    video: {
        "duration": 70,
        "subset": "training",
        "annotations": [{"segment": s, "sentence": c} for s, [c] in zip(spans, sentences, strict=True)],
    }
    for video, spans, sentences in EXPECTED
}


@pytest.fixture
def save(tmp_path):
    def write(name, content):
        text = content if isinstance(content, str | bytes) else json.dumps(content)
        (tmp_path / name).write_bytes(text.encode() if isinstance(text, str) else text)
        return str(tmp_path / name)

    return write


def events(rows):
    return [(row["video_id"], row["spans"], row["sentences"]) for row in rows]


def load(train="train", **options):
    return load_annotations(AnnotationSource(train, **options))


def clips(count, prefix="v_"):
    return {f"{prefix}{index}": ["A clip."] for index in range(count)}


LAYOUTS = {
    "activitynet.json": ACTIVITYNET,
    "youcook.json": {"database": YOUCOOK},
    "list.json": ROWS,
    "events.jsonl": "\r\n\r\n".join(json.dumps(row, ensure_ascii=False) for row in ROWS),
    "videos.jsonl": "\n".join(json.dumps({"video_id": key, **entry}) for key, entry in ACTIVITYNET.items()),
    "plain.csv": CSV,
    "excel.CSV": "\ufeffsep=;\r\nMy videos;;;\r\n\r\nVideo ID;Start (s);End (s);CAPTION;\r\n"
    "clips\\v_b.mp4;0;4,500;A chef says “hi”, twice.;\r\n;;;;\r\n"
    "clips\\v_b.mp4; 0:04.5 ;1:02,5; He cooks. \r\n007;1;2;NA\r\n",
    "reordered.tsv": "caption\tduration\tend\tstart\tvideo\n"
    + "".join(f"{c}\t{e - s}\t{e}\t{s}\t{v}\n" for v, s, e, c in EVENTS),
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_every_layout_gives_the_same_events(save, name):
    loaded = load(save(name, LAYOUTS[name]))
    assert list(loaded) == ["train"]
    assert events(loaded["train"]) == EXPECTED


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", CSV + "c,1,soon,Hi\n", "line 5: end: 'soon' is not a time"),
        ("a.csv", CSV + "c,NaN,2,Hi\n", "line 5: start: 'NaN' is not a time"),
        ("a.csv", CSV + "c,,2,Hi\n", "line 5: there is no start"),
        ("a.csv", CSV + 'c,1,"1,234",Hi\n', "line 5: end: '1,234' is not a time"),
        ("a.csv", CSV + "c,1,2,Hi, there\n", "line 5: more cells"),
        ("a.csv", CSV + 'c,1,2,"Hi\nd,1,2,Ho\n', "line 5: unexpected end"),
        ("a.csv", CSV + ",1,2,Hi\n", "line 5: the video is not named"),
        ("a.csv", CSV + "x/c.mp4,1,2,Hi\ny/c.mp4,1,2,Ho\n", "'x/c.mp4' and 'y/c.mp4' have one id"),
        ("a.csv", CSV.replace("start", "begin"), "line 2: there is no start"),
        ("a.csv", CSV.replace("start,end", "from,to"), "no header with video, start, end and caption"),
        ("a.csv", CSV.replace("caption", "caption,Caption"), "given twice"),
        ("a.csv", CSV.encode("cp1252"), "save it as UTF-8"),
        ("a.csv", "video,start,end,caption\n", "no videos"),
        ("a.jsonl", json.dumps(ROWS[0]) + "\n{", "line 2: not valid JSON"),
        ("a.jsonl", '{"video": "a", "from": 1, "to": 2, "caption": "Hi"}', "line 1: there is no start"),
        ("a.json", {"a": ["Hi", 3]}, "video 'a': expected a sentence"),
        ("a.json", {"database": {"a": {"annotations": [{"sentence": "Hi"}]}}}, "'a': annotation 1"),
        ("a.xlsx", "", "expected a .json"),
    ],
)
def test_a_faulty_file_is_refused_with_its_entry_and_cause(save, name, content, message):
    path = save(name, content)
    with pytest.raises(InputError) as refusal:
        load(path)
    assert str(refusal.value).startswith(path)
    assert message in str(refusal.value)


def test_columns_can_be_named(save):
    path = save("a.csv", CSV.replace("start,end,caption", "from,to,narration"))
    loaded = load(path, columns={"start": "from", "end": "to", "caption": "Narration"})
    assert events(loaded["train"]) == EXPECTED


def test_captions_of_one_span_are_its_references(save):
    [row] = load(save("a.json", {"clip": ["One.", "Two."]}))["train"]
    assert (row["spans"], row["sentences"], row["topic"]) == ([[0, math.inf]], [["One.", "Two."]], -1)
    assert math.isnan(row["duration"])
    assert load(save("a.csv", CSV + "007,1,2,Again.\n"))["train"][1]["sentences"] == [["NA", "Again."]]


def test_impossible_events_are_counted_and_named(save, caplog):
    spans = [[5, 2], [-1, 2], [3, 3], [1, 99], [1, 2]]
    bad = {"duration": 10, "timestamps": spans, "sentences": ["A.", "B.", "C.", "D.", " "]}
    assert events(load(save("a.json", {**ACTIVITYNET, "bad": bad}))["train"]) == EXPECTED
    assert "impossible events left out (5)" in caplog.text
    for named in [
        "[5, 2] is reversed",
        "[-1, 2] has a neg",
        "[3, 3] has no",
        "[1, 99] is out",
        "[1, 2] has an em",
    ]:
        assert f"bad {named}" in caplog.text
    assert "videos without events left out (1): bad" in caplog.text


def test_a_long_notice_is_whole_in_the_list_file(save, tmp_path, caplog):
    with listing(tmp_path / "left_out.txt"):
        load(save("a.json", {**clips(1), **{f"mute{index}": [] for index in range(50)}}))
    assert "(50)" in caplog.text and "left_out.txt" in caplog.text and "mute49" not in caplog.text
    assert "  mute49\n" in (tmp_path / "left_out.txt").read_text()


def test_a_file_can_state_its_splits_and_classes(save):
    text = "video,start,end,caption,split,class\na,0,1,A,Train,x\nb,0,1,B,val,y\nc,0,1,C,testing,x\n"
    loaded = load(save("a.csv", text))
    found = {name: [(row["video_id"], row["topic"]) for row in rows] for name, rows in loaded.items()}
    assert found == {"train": [("a", 0)], "validation": [("b", 1)], "test": [("c", 0)]}


def test_classes_and_exclusions_match_with_or_without_the_prefix(save, caplog):
    labels = {"0": ["Surfing"], "2": ["Surfing", "Baking", "Baking"], "other": ["Archery"]}
    database = {key: {"annotations": [{"label": name} for name in names]} for key, names in labels.items()}
    classes, exclude = save("classes.json", {"database": database}), save("no.txt", "\ufeff1\r\n\r\n")
    rows = load(save("a.json", clips(4)), classes=classes, exclude=exclude)["train"]
    assert rows.features["topic"].names == ["Archery", "Baking", "Surfing"]
    assert [(row["video_id"], row["topic"]) for row in rows] == [("v_0", 2), ("v_2", 1), ("v_3", -1)]
    assert "without a class (1): v_3" in caplog.text


def test_holdouts_are_seeded_and_apart_and_keep_file_order(save):
    path = save("a.json", clips(50))

    def split(seed):
        loaded = load(path, holdout=0.25, test_holdout=10, seed=seed)
        return {name: [int(key[2:]) for key in rows["video_id"]] for name, rows in loaded.items()}

    parts = split(0)
    assert {name: len(part) for name, part in parts.items()} == {"train": 30, "validation": 10, "test": 10}
    assert sorted(index for part in parts.values() for index in part) == list(range(50))
    assert all(part == sorted(part) for part in parts.values())
    assert parts == split(0) != split(1)
    for amount in (50, -1, 2.5):
        with pytest.raises(InputError, match="can't be held out"):
            load(path, holdout=amount)


def test_training_on_validation_videos_is_named(save, caplog):
    load(save("a.json", clips(3)), validation=save("b.json", clips(1, prefix="")))
    assert "validation: videos that are also trained on (1): 0" in caplog.text


def test_a_datasets_folder_is_read_afresh_after_a_change(tmp_path):
    def write(split, rows):
        (tmp_path / f"{split}.jsonl").write_text("\n".join(map(json.dumps, rows)))
        os.utime(tmp_path / f"{split}.jsonl", (0, 0))

    write("train", ROWS)
    write("validation", [{**ROWS[0], "video": "c"}])
    loaded = load(dataset=str(tmp_path))
    assert events(loaded["train"]) == EXPECTED
    assert list(loaded["validation"]["video_id"]) == ["c"]
    write("train", [{**row, "caption": row["caption"].swapcase()} for row in ROWS])
    assert load(dataset=str(tmp_path))["train"][1]["sentences"] == [["na"]]
    with pytest.raises(InputError, match="no split 'dev'; it has train, validation"):
        load(dataset=str(tmp_path), validation="dev")


def test_a_dataset_on_the_hub_by_id_and_revision(tmp_path, monkeypatch):
    monkeypatch.setitem(ROUTES, rf"/(datasets)/{REPO}/resolve/([^/]+)/(.+)", Handler.resolve)
    commits = {
        "a" * 40: {"train.jsonl": LAYOUTS["videos.jsonl"].encode()},
        "b" * 40: {"train.jsonl": json.dumps({"video": "clip.mp4", "caption": ["One.", "Two."]}).encode()},
    }
    with local_hub(tmp_path) as hub:
        hub.repos["datasets", "someone/events"] = Repo(
            False, None, {"v1": "a" * 40, "main": "b" * 40}, commits
        )
        settings = {"HF_ENDPOINT": hub.url, "HF_DATASETS_CACHE": tmp_path / "cache", "HF_HUB_OFFLINE": False}
        # These two call other hosts than the Hub's.
        settings |= {"HF_UPDATE_DOWNLOAD_COUNTS": False, "USE_PARQUET_EXPORT": False}
        for name, value in settings.items():
            monkeypatch.setattr(datasets.config, name, value)
        assert events(load(dataset="someone/events", revision="v1")["train"]) == EXPECTED
        assert events(load(dataset="someone/events")["train"]) == [
            ("clip", [[0, math.inf]], [["One.", "Two."]])
        ]
        with pytest.raises(InputError, match=r"^someone/else: the data set can't be loaded"):
            load(dataset="someone/else")


def test_a_saved_dataset_with_embedded_videos(tmp_path):
    rows = [{**row, "video": {"path": f"{row['video']}.mp4", "bytes": b"0"}} for row in ROWS]
    dataset = datasets.Dataset.from_list(rows).cast_column("video", datasets.Video(decode=False))
    datasets.DatasetDict(train=dataset).save_to_disk(tmp_path)
    assert events(load(dataset=str(tmp_path))["train"]) == EXPECTED


def test_activitynet_and_its_enlarged_split(shared, caplog):
    names = ["train", "val_1", "val_2", "activity_net.v1-3"]
    train, first, second, classes = (str(shared / f"data/activitynet/{name}.json") for name in names)
    loaded = load(train, validation=first, validation_2=second, classes=classes, enlarged=True)
    assert (len(loaded["train"]), len(loaded["validation"])) == (14_009, 917)
    assert set(loaded["validation_2"]["video_id"]) <= set(loaded["validation"]["video_id"])
    assert set(loaded["train"]["topic"]) == set(range(200))
    assert "train: impossible events left out (4)" in caplog.text
    assert "also trained on" not in caplog.text


def test_youcook2(shared):
    loaded = load(str(shared / "data/youcook2/youcookii_annotations_trainval.json"))
    assert loaded.num_rows == {"train": 1333, "validation": 457}
    assert loaded["train"].features["topic"].num_classes == 89


def test_topics_follow_the_words():
    texts = ["A man surfs a wave.", "She bakes a cake.", "The wave hits a man who surfs.", "A cake bakes."]
    topics = cluster_topics(texts, 2, seed=0)
    assert topics[0] == topics[2] != topics[1] == topics[3]
    assert cluster_topics(["The.", "It is."], 200, seed=0) == [0, 0]
