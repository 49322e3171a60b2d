import json
import os
import shutil
from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np
import psutil
import pytest
from accelerate import PartialState
from hypothesis import given
from hypothesis import strategies as st
from safetensors.numpy import load_file, save_file
from videos import tiny_backbones, write_video

from densecap_hf.errors import CheckpointError, InputError
from densecap_hf.features import FeatureExtractor, describe_backbone
from densecap_hf.segments import Backbone, FeatureSettings, VideoFeatures
from training import extract, import_features
from training.data.annotations import AnnotationSource, load_annotations
from training.data.extraction import extract_folder
from training.data.importing import resample
from training.data.joining import join
from training.data.store import FeatureStore

IMPORTED = FeatureSettings((Backbone("motion", None, 3),), segment_seconds=2)


def features(seconds, value=1.0):
    return VideoFeatures.on_grid(np.full((seconds // 2, 3), value, dtype=np.float32), seconds, 2)


def rows_of(folder, content):
    (folder / "a.json").write_text(json.dumps(content))
    return load_annotations(AnnotationSource(str(folder / "a.json")))["train"]


def files(store):
    return {path.name.split(".")[0]: path for path in (store.folder / "features").iterdir()}


@pytest.fixture
def store(tmp_path):
    return FeatureStore.create(tmp_path / "store", IMPORTED)


@pytest.fixture(scope="module")
def settings(tmp_path_factory):
    folder = tiny_backbones(tmp_path_factory.mktemp("backbones"))["image"]
    return FeatureSettings((describe_backbone("image", folder),))


@pytest.fixture
def extracted(tmp_path, settings):
    write_video(tmp_path / "videos/v_a.mp4", [(4, 0)])
    write_video(tmp_path / "videos/more/b 100%.mp4", [(2, 1), (2, 2)])
    return lambda *wanted: extract_folder(
        tmp_path / "videos", tmp_path / "store", settings, PartialState(cpu=True), wanted or None
    )


def test_any_id_reads_back_its_own_features(store):
    ids = ["Ab", "ab", "../x", "a:b", "a_b", "日本語" * 40]
    for value, video_id in enumerate(ids):
        store.write(video_id, features(4, value))
    reopened = FeatureStore.open(store.folder)
    assert (reopened.ids, reopened.settings) == (sorted(ids), IMPORTED)
    assert [reopened[video_id][0, 0] for video_id in ids] == list(range(len(ids)))
    assert reopened.duration("v_ab") == 4
    assert "other" not in reopened


def test_arrays_hold_no_open_file_and_cannot_change_the_store(store):
    store.write("a", features(4))
    arrays = [store["a"] for _ in range(20)]
    held = [Path(file.path) for file in psutil.Process().open_files()]
    assert not [path for path in held if path.is_relative_to(store.folder.resolve())]
    arrays[0][:] = 7
    assert (store["a"] == 1).all()


def test_unusable_features_do_not_replace_good_ones(store):
    store.write("a", features(4))
    for bad in (features(4, np.nan), replace(features(4), features=np.ones((2, 5)))):
        with pytest.raises(InputError, match=r"^a: "):
            store.write("a", bad)
    assert (store["a"] == 1).all()


def test_a_newer_damaged_or_missing_manifest_is_refused(store):
    store.write("a", features(4))
    manifest = store.folder / "store.json"
    for text, message in [('{"version": 99}', "newer"), ('{"vers', "damaged")]:
        manifest.write_text(text)
        with pytest.raises(CheckpointError, match=message):
            FeatureStore.open(store.folder)
    manifest.unlink()
    with pytest.raises(CheckpointError, match="nothing says what made"):
        FeatureStore.create(store.folder, IMPORTED)


@pytest.mark.parametrize(
    "change",
    [
        {"segment_seconds": 1},
        {"backbones": (Backbone("motion", None, 4),)},
        {"backbones": (Backbone("motion", "another", 3),)},
    ],
)
def test_a_store_is_refused_to_other_backbones(store, change):
    with pytest.raises(CheckpointError, match="use another folder"):
        FeatureStore.create(store.folder, replace(IMPORTED, **change))


def test_a_backbone_folder_may_move_but_not_change(tmp_path, settings):
    FeatureStore.create(tmp_path / "store", settings)
    folder = shutil.copytree(settings.backbones[0].name, tmp_path / "moved")
    moved = FeatureSettings((replace(settings.backbones[0], name=str(folder)),))
    assert FeatureStore.open(tmp_path / "store", moved).settings == moved
    FeatureStore.create(tmp_path / "second", moved)
    weights = load_file(folder / "model.safetensors")
    save_file({name: value + 1 for name, value in weights.items()}, folder / "model.safetensors")
    with pytest.raises(CheckpointError, match="does not have those weights"):
        FeatureStore.open(tmp_path / "second")


def test_the_store_holds_what_the_pipeline_would_extract(tmp_path, extracted, settings):
    store = extracted()
    assert store.ids == ["b 100%", "v_a"]
    direct = FeatureExtractor(settings).extract(tmp_path / "videos/more/b 100%.mp4")
    np.testing.assert_equal(vars(store.read("b 100%")), vars(direct))


def test_extraction_resumes_and_mends_damaged_files(extracted):
    store = extracted("a")
    assert store.ids == ["v_a"]
    first = files(store)["a"].stat().st_mtime_ns
    expected = extracted()["b 100%"].copy()
    os.truncate(files(store)["b_100_"], 200)
    with pytest.raises(CheckpointError, match="damaged"):
        store["b 100%"]
    np.testing.assert_array_equal(extracted()["b 100%"], expected)
    assert files(store)["a"].stat().st_mtime_ns == first


def test_a_changed_video_is_never_trained_on_with_its_old_features(tmp_path, extracted, caplog):
    store, rows = extracted(), rows_of(tmp_path, {"a": ["A."], "b 100%": ["B."]})
    old = store["a"].copy()
    os.utime(tmp_path / "videos/v_a.mp4", (0, 0))
    assert len(join(rows, store)) == 2
    write_video(tmp_path / "videos/v_a.mp4", [(4, 5)])
    assert list(join(rows, store)["video_id"]) == ["b 100%"]
    assert "changed since their extraction left out (1): a" in caplog.text
    assert not np.allclose(extracted()["a"], old)
    (tmp_path / "videos/v_a.mp4").write_text("no longer a video")
    assert extracted().ids == ["b 100%"]


def test_two_videos_with_one_id_are_refused(tmp_path, extracted):
    shutil.copy(tmp_path / "videos/v_a.mp4", tmp_path / "videos/more/a.mp4")
    with pytest.raises(InputError, match="have one id"):
        extracted()


def test_the_extract_command_finishes_the_others_and_names_a_broken_video(tmp_path, settings, caplog):
    write_video(tmp_path / "good.mp4", [(2, 0)])
    (tmp_path / "broken.mp4").touch()
    assert extract.main([str(tmp_path), str(tmp_path / "store"), "--image", settings.backbones[0].name]) == 1
    assert FeatureStore.open(tmp_path / "store").ids == ["good"]
    assert "can't be read (1)" in caplog.text and "broken.mp4" in caplog.text


def test_joining_fills_in_lengths_and_names_what_it_leaves_out(tmp_path, store, caplog):
    for video_id in ("clip", "cut", "whole"):
        store.write(video_id, features(10))
    [row] = join(rows_of(tmp_path, {"v_clip": ["A."], "gone": ["B."]}), store, "train")
    assert (row["duration"], row["spans"]) == (10, [[0, 10]])
    assert "train: videos without features left out (1): gone" in caplog.text

    cut = {"duration": 60, "timestamps": [[0, 11], [5, 40], [30, 40]], "sentences": ["A.", "B.", "C."]}
    whole = {"duration": 11.5, "timestamps": [[0, 11.5]], "sentences": ["A."]}
    joined = join(rows_of(tmp_path, {"cut": cut, "whole": whole}), store)
    assert [(row["duration"], row["spans"]) for row in joined] == [(10, [[0, 10]]), (11.5, [[0, 11.5]])]
    assert "cut is 10.0 s, not 60.0 s" in caplog.text
    assert "impossible events left out (2): cut [5, 40] is out of range" in caplog.text
    with pytest.raises(InputError, match="none of the 1 videos, such as 'gone'"):
        join(rows_of(tmp_path, {"gone": ["B."]}), store)


@pytest.mark.parametrize("form", ["npy", "arrays", "groups"])
def test_imported_features_are_averaged_by_time(tmp_path, form, caplog):
    steps = np.arange(8.0)[:, None] * [1, 10]
    arrays = {"v_a": steps, "w_flat": steps[:, 0], "x_nan": steps * np.nan, "y_wide": np.ones((4, 3))}
    if form == "npy":
        source = tmp_path
        for name, array in {**arrays, "z_pickled": np.array([{}])}.items():
            np.save(source / f"{name}.npy", array)
    else:
        with h5py.File(source := tmp_path / "features.h5", "w") as file:
            for name, array in arrays.items():
                file[name if form == "arrays" else f"{name}/c3d_features"] = array
    options = ["--stride", "15/30", "--segment-seconds", "2"]
    assert import_features.main([str(source), str(tmp_path / "store"), *options]) == 1
    store = FeatureStore.open(tmp_path / "store")
    assert (store.ids, store.duration("a")) == (["v_a"], 4)
    assert store["a"].tolist() == [[1.5, 15], [5.5, 55]]
    assert all(name in caplog.text for name in list(arrays)[1:])


@given(st.integers(1, 200), st.floats(0.03, 10), st.floats(0.5, 4))
def test_resampling_keeps_the_mean_over_time(count, stride, segment_seconds):
    steps = np.random.default_rng(count).normal(size=(count, 2))
    video = resample(steps, stride, segment_seconds)
    mean = np.average(video.features, axis=0, weights=np.diff(video.edges))
    np.testing.assert_allclose(mean, steps.mean(axis=0), atol=1e-5)
