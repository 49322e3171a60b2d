import threading
from dataclasses import replace
from itertools import combinations, count, islice

import numpy as np
import pytest
from videos import scene_picture, tiny_backbones, write_video

from densecap_hf.errors import CheckpointError, VideoError
from densecap_hf.features import FeatureExtractor, describe_backbone
from densecap_hf.segments import SEGMENT_SECONDS, FeatureSettings

SCENES = [(3.5, 0), (4, 1), (3, None)]


@pytest.fixture(scope="module")
def backbones(tmp_path_factory):
    return tuple(describe_backbone(*each) for each in tiny_backbones(tmp_path_factory.mktemp("tiny")).items())


@pytest.fixture(scope="module")
def extractor(backbones):
    return FeatureExtractor(FeatureSettings(backbones))


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    return write_video(tmp_path_factory.mktemp("video") / "a.mp4", SCENES, sound=True)


def columns(backbones):
    ends = np.cumsum([backbone.dim for backbone in backbones])
    return {each.kind: np.arange(end - each.dim, end) for each, end in zip(backbones, ends, strict=True)}


def decoders():
    return [thread for thread in threading.enumerate() if thread.name == "densecap-decoder"]


def test_features_edges_blanks_and_progress(extractor, video):
    calls = []
    found = extractor.extract(video, lambda *call: calls.append((*call, threading.current_thread())))
    assert found.features.shape == (5, extractor.settings.dim) and found.features.dtype == np.float32
    assert found.edges == pytest.approx([0, SEGMENT_SECONDS, 3.5, 6.4, 7.5, 10.5])
    assert found.blank.tolist() == [False, False, False, False, True]
    assert calls[0] == (0, 10.5, threading.current_thread()) and calls[-1][:2] == (10.5, 10.5)
    assert np.array_equal(extractor.extract(video).features, found.features)


def test_any_subset_of_modalities_gives_the_same_columns(backbones, extractor, video):
    whole, where = extractor.extract(video).features, columns(backbones)
    for subset in [*combinations(backbones, 1), *combinations(backbones[::-1], 2)]:
        found = FeatureExtractor(FeatureSettings(subset)).extract(video).features
        assert found == pytest.approx(whole[:, np.concatenate([where[b.kind] for b in subset])], abs=1e-4)


def test_each_modality_follows_the_scenes_at_another_frame_rate_and_codec(backbones, extractor, tmp_path):
    scenes = [(SEGMENT_SECONDS, seed) for seed in (0, 3, 6, 9)]
    first, second = (
        extractor.extract(write_video(tmp_path / name, scenes, fps=fps, sound=True)).features
        for name, fps in (("a.mp4", 15), ("b.mkv", 60))
    )
    for kind, part in columns(backbones).items():
        distances = np.linalg.norm(first[:, None, part] - second[:, part], axis=2)
        assert distances.argmin(axis=1).tolist() == [0, 1, 2, 3], kind


def test_a_silent_video_and_a_single_frame(backbones, extractor, video, tmp_path):
    sound = columns(backbones)["audio"]
    silence = extractor.extract(video).features[-1, sound]
    for name, scenes in (("silent.mp4", SCENES), ("frame.mp4", [(0.1, 0)])):
        found = extractor.extract(write_video(tmp_path / name, scenes)).features
        assert np.isfinite(found).all()
        assert found[:, sound] == pytest.approx(np.tile(silence, (len(found), 1)), abs=1e-3)


def test_a_still_scene_is_embedded_once(backbones, tmp_path):
    extractor, sizes = FeatureExtractor(FeatureSettings(backbones[:1])), []
    extractor.encoders[0].model.embeddings.register_forward_hook(lambda _, __, out: sizes.append(len(out)))
    marked = scene_picture(0).copy()
    marked[20:24, 40:44] = 255
    pictures = iter([scene_picture(0)] * 161 + [marked] * 40)
    found = extractor.extract(write_video(tmp_path / "a.mp4", [(200, 0)], 1, edit=lambda _: next(pictures)))
    assert sum(sizes) == 2
    assert np.flatnonzero(np.diff(found.features, axis=0).any(axis=1)).tolist() == [74]


def test_grain_is_blank_but_a_dim_picture_is_not(extractor, tmp_path):
    random = np.random.default_rng(0)
    for blank, edit in [
        (True, lambda picture: random.normal((20, 40, 200), 4, picture.shape).astype(np.uint8)),
        (False, lambda picture: picture // 4),
    ]:
        path = write_video(tmp_path / "a.mp4", [(2, 0)], size=(192, 128), edit=edit)
        assert extractor.extract(path).blank.tolist() == [blank]


def test_a_stream_keeps_its_order_and_goes_on_after_an_error(extractor, video, tmp_path):
    other = write_video(tmp_path / "b.mp4")
    first, error, last = extractor.stream([video, tmp_path / "missing.mp4", other])
    assert isinstance(error, VideoError) and "missing.mp4" in str(error)
    assert np.array_equal(first.features, extractor.extract(video).features)
    assert np.array_equal(last.features, extractor.extract(other).features)


def test_a_stream_is_lazy_and_stops_its_decoders(extractor, video):
    taken = count()
    stream = extractor.stream(video for _ in taken)
    assert len(list(islice(stream, 2))) == 2
    stream.close()
    assert next(taken) == 3 and not decoders()


def test_an_error_in_the_progress_hook_stops_the_decoder(extractor, tmp_path):
    def refuse(done, total):
        raise VideoError("too long")

    with pytest.raises(VideoError, match="too long"):
        extractor.extract(write_video(tmp_path / "a.mp4", [(60, 0)], fps=2), refuse)
    assert not decoders()


def test_settings_that_dont_match_the_backbone(backbones, video):
    with pytest.raises(CheckpointError, match="gives 16 features where 20"):
        FeatureExtractor(FeatureSettings((replace(backbones[0], dim=20),))).extract(video)
