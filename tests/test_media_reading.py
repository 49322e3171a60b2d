"""One scene saved in the ways that cameras, browsers and editors save it reads the same."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import av
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from videos import read_video, scene_picture, tone, write_video

from densecap_hf.media import find_videos, frames, probe, thumbnails, write_preview
from densecap_hf.media.container import video_file
from densecap_hf.media.timeline import scan

SCENES = [(3.5, 0), (4, 1), (3, 2)]
MIDDLES = [1.0, 3.2, 5.3, 7.4, 9.5]
EDGES = [0, 64 / 30, 3.5, 6.4, 7.5, 10.5]
X265 = {"preset": "ultrafast", "x265-params": "log-level=none:pools=none"}


def difference(picture, expected):
    return np.abs(np.asarray(picture.resize(expected.shape[1::-1]), dtype=float) - expected).mean()


def shown(time):
    return scene_picture(int(np.searchsorted([3.5, 7.5], time + 1e-6)), time)


def turned(degrees, mirrored=False):
    def edit(picture):
        return np.rot90(picture[:, ::-1] if mirrored else picture, -degrees // 90)

    return {"edit": edit, "configure": lambda stream: stream.set_display_rotation(degrees, hflip=mirrored)}


def wide_pixels(stream):
    stream.codec_context.sample_aspect_ratio = Fraction(2)


def hdr(transfer, white_nits):
    def edit(picture):
        to_wide = np.array([[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]])
        nits = white_nits * (picture / 255) ** 2.4 @ to_wide.T
        if transfer == 16:
            power = (nits / 10000) ** (2610 / 16384)
            signal = ((3424 + 77216 * power) / (4096 + 76544 * power)) ** (2523 / 32)
        else:
            scene = nits / 1000 / (nits @ [0.2627, 0.678, 0.0593] / 1000)[..., None] ** (1 / 6)
            signal = np.sqrt(3 * scene)
        return (signal * 65535).astype(np.uint16)

    def configure(stream):
        codec = stream.codec_context
        codec.color_trc, codec.color_primaries, codec.colorspace = transfer, 9, 9

    return {"edit": edit, "configure": configure, "pix_fmt": "yuv420p10le", "colorspace": "bt2020"}


SAME = {
    "clean.mp4": {"sound": True},
    "opus.webm": {"sound": True},
    "vp9.webm": {"codec": "libvpx-vp9", "options": {"deadline": "realtime", "cpu-used": "8", "b": "1M"}},
    "surround.mkv": {"sound": True, "sound_codec": "ac3", "sound_layout": "5.1"},
    "long_audio.mkv": {"sound": True, "sound_span": (0, 20)},
    "short_audio.mp4": {"sound": True, "sound_span": (0, 3)},
    "late_start.ts": {"sound": True, "start": 600},
    "late_start.mkv": {"start": 600},
    "fragmented.mp4": {"container_options": {"movflags": "frag_keyframe+empty_moov"}},
    "no_duration.webm": {"container_options": {"live": "1"}},
    "hevc_10bit.mov": {"codec": "libx265", "pix_fmt": "yuv420p10le", "options": X265},
    "av1.mkv": {"codec": "libsvtav1", "options": {"preset": "11", "crf": "20", "svtav1-params": "lp=1"}},
    "mpeg4.avi": {},
    "flash.flv": {},
    "program.mpg": {"codec": "mpeg2video", "fps": 30},
    "full_range.avi": {"codec": "mjpeg", "pix_fmt": "yuvj420p"},
    "high_fps.mp4": {"fps": 240, "options": {"preset": "ultrafast"}},
    "variable_fps.mkv": {"fps": 20, "keep": lambda time: time < 8 or round(time * 20) % 4 == 1},
    "anamorphic.mp4": {"size": (48, 64), "configure": wide_pixels},
    "odd_size.mkv": {"size": (97, 65), "pix_fmt": "yuv444p"},
    "rotated_90.mp4": turned(90),
    "rotated_180.mov": turned(180),
    "rotated_270.mp4": turned(270),
    "mirrored.mp4": turned(0, mirrored=True),
    "mirrored_90.mp4": turned(90, mirrored=True),
    "pq.mp4": hdr(16, white_nits=100),
    "hlg.mov": hdr(18, white_nits=100),
    "vidéo 100%d 動画 12:30.MP4": {},
}


@pytest.mark.parametrize("name", SAME)
def test_reads_like_the_clean_file(tmp_path, monkeypatch, name):
    monkeypatch.setenv("SVT_LOG", "0")
    monkeypatch.chdir(tmp_path)
    # Run as root, SVT-AV1 makes its caller's thread real-time, and a browser that inherits that hangs.
    with ThreadPoolExecutor(1) as throwaway:
        throwaway.submit(write_video, tmp_path / name, SCENES, **SAME[name]).result()
    assert sys.platform != "linux" or os.sched_getscheduler(0) != os.SCHED_FIFO
    reader, samples = read_video(name)
    assert reader.edges() == pytest.approx(EDGES, abs=0.04)
    for sample, time in zip(samples, MIDDLES, strict=True):
        assert difference(sample.picture, shown(time)) < 5
    info = probe(name)
    for width, height in (samples[0].picture.size, (info.width, info.height)):
        assert width / height == pytest.approx(1.5, abs=0.02)


def test_an_avi_written_to_a_pipe_states_no_true_length(tmp_path):
    data = bytearray(write_video(tmp_path / "a.avi", SCENES).read_bytes())
    frame_count = data.index(b"strh") + 40
    data[4:8], data[frame_count : frame_count + 4] = b"\xff" * 4, (2**30).to_bytes(4, "little")
    (tmp_path / "a.avi").write_bytes(data)
    assert probe(tmp_path / "a.avi").duration is None
    assert read_video(tmp_path / "a.avi")[0].duration == pytest.approx(10.5)


def test_gif(tmp_path):
    reader, samples = read_video(write_video(tmp_path / "a.gif", SCENES, pix_fmt="rgb8"))
    assert reader.duration == pytest.approx(10.5)
    assert difference(samples[2].picture.reduce(4).resize((96, 64)), shown(5.3)) < 15


def test_one_frame_a_second(tmp_path):
    _, samples = read_video(write_video(tmp_path / "a.mp4", [(1, seed) for seed in range(8)], fps=1))
    for sample, second in zip(samples, [1, 3, 5, 7], strict=True):
        assert difference(sample.picture, scene_picture(second, second)) < 3


@pytest.mark.parametrize("second_start", [3.5, 0, 900])
def test_streams_joined_end_to_end_with_a_change_of_size(tmp_path, second_start):
    first = write_video(tmp_path / "1.ts", [(3.5, 0)], start=1)
    second = write_video(tmp_path / "2.ts", [(4, 1)], size=(192, 128), start=1 + second_start)
    (tmp_path / "a.ts").write_bytes(first.read_bytes() + second.read_bytes())
    reader, samples = read_video(tmp_path / "a.ts")
    assert reader.edges() == pytest.approx([0, 64 / 30, 3.5, 6.4, 7.5], abs=0.01)
    assert difference(samples[2].picture, scene_picture(1, 1.8)) < 3


def test_a_recording_that_starts_between_keyframes(tmp_path):
    path = write_video(tmp_path / "a.ts", [(8, 0)], options={"g": "10"})
    with av.open(path) as container:
        position = [packet.pos for packet in container.demux()][5]
    path.write_bytes(path.read_bytes()[position:])
    reader, samples = read_video(path)
    assert reader.duration == pytest.approx(7.5, abs=0.5)
    assert difference(samples[0].picture, scene_picture(0, 1.5)) < 5


def test_what_an_edit_list_trims_is_not_shown(tmp_path):
    reader, samples = read_video(write_video(tmp_path / "a.mp4", [(2, 0), (4, 1)], start=-2))
    assert reader.duration == pytest.approx(4)
    assert difference(samples[0].picture, scene_picture(1, 3)) < 3


@pytest.mark.parametrize(("seconds", "middle"), [(0.1, 0), (0.5, 2), (3.4, 27)])
def test_a_short_last_segment_is_sampled_at_its_own_middle(tmp_path, seconds, middle):
    scenes = [(0.1, seed) for seed in range(round(seconds * 10))]
    reader, samples = read_video(write_video(tmp_path / "a.mp4", scenes))
    assert reader.duration == pytest.approx(seconds)
    assert difference(samples[-1].picture, scene_picture(middle, middle / 10)) < 4


@pytest.mark.parametrize(
    ("name", "options", "heard"),
    [
        ("a.mp4", {}, [0, 1, 2]),
        ("a.webm", {}, [0, 1, 2]),
        ("a.ts", {"start": 600}, [0, 1, 2]),
        ("a.mkv", {"sound_codec": "ac3", "sound_layout": "5.1"}, [0, 1, 2]),
        ("stereo.mp4", {"sound_layout": "stereo", "fps": 60}, [0, 1, 2]),
        ("late.mkv", {"sound_span": (4.2, 20)}, [None, 1, 2]),
        ("short.mp4", {"sound_span": (0, 3)}, [0, None, None]),
        ("silent.mp4", {"sound": False}, [None, None, None]),
    ],
)
def test_sound_stays_with_its_picture(tmp_path, name, options, heard):
    _, samples = read_video(
        write_video(tmp_path / name, SCENES, **{"sound": True} | options), sample_rate=16000
    )
    for sample, seed in zip(samples[::2], heard, strict=True):
        pitch = np.abs(np.fft.rfft(sample.sound[:16000])).argmax()
        assert pitch == tone(seed)
        assert (sample.sound.std() > 0.15) == (seed is not None)


@pytest.fixture(scope="module")
def large_videos(tmp_path_factory):
    """Each kind of group of pictures, with all its frames as a plain decoder gives them."""
    folder, videos = tmp_path_factory.mktemp("large"), []
    for name, codec, options in [
        ("closed.mp4", "libx264", {"g": "24"}),
        ("open.mkv", "libx264", {"x264-params": "keyint=24:open-gop=1:b-adapt=0:scenecut=0"}),
        ("refresh.mp4", "libx264", {"x264-params": "keyint=24:intra-refresh=1"}),
        ("open.mov", "libx265", X265 | {"g": "22"}),
        ("plain.webm", "libvpx", {"g": "24"}),
        ("open.ts", "mpeg2video", {"g": "12", "bf": "2"}),
    ]:
        path = write_video(folder / name, [(2, 0), (2, 1)], fps=30, codec=codec, options=options)
        with av.open(path) as container:
            videos.append((path, [frame.to_ndarray() for frame in container.decode(video=0)]))
    return videos


@settings(max_examples=25)
@given(st.sets(st.integers(0, 119), min_size=1, max_size=8))
def test_skipping_frames_changes_no_pixel(large_videos, numbers):
    numbers = sorted(numbers)
    for path, expected in large_videos:
        with video_file(path) as file:
            found = frames.frames_at(file, scan(file), np.array(numbers) / 30)
            for number, frame in zip(numbers, found, strict=True):
                assert np.array_equal(frame.to_ndarray(), expected[number]), (path.name, number)


@pytest.mark.parametrize("params", ["scenecut=40", "keyint=30:scenecut=0", "keyint=999:scenecut=0"])
def test_a_large_video_is_decoded_in_part_and_keeps_its_cuts(tmp_path, monkeypatch, params):
    monkeypatch.setattr(frames, "_SMALL_RATE", 0)
    monkeypatch.setattr(frames, "_MIDDLING_RATE", 0)
    decoded, decode = [], frames._decode
    monkeypatch.setattr(frames, "_decode", lambda *args: (decoded.append(1) or f for f in decode(*args)))
    path = write_video(tmp_path / "a.mp4", SCENES, fps=30, size=(192, 128), options={"x264-params": params})
    assert read_video(path)[0].edges() == pytest.approx(EDGES, abs=0.15)
    assert len(decoded) < 0.6 * 315


def test_a_flash_and_a_fade_are_no_cuts(tmp_path):
    flash = write_video(tmp_path / "flash.mp4", [(1.5, 0), (0.1, 1), (2.4, 0)])
    levels = iter(np.linspace(1, 0, 41) ** 4)
    fade = write_video(tmp_path / "fade.mp4", [(4, 0)], edit=lambda p: (p * next(levels)).astype(np.uint8))
    for path in (flash, fade):
        assert read_video(path)[0].edges() == pytest.approx([0, 64 / 30, 4])


def test_thumbnails_come_in_the_order_asked(tmp_path):
    path = write_video(tmp_path / "a.mp4", SCENES, **turned(90))
    pictures = thumbnails(path, [9, 0, 99, 5, 5], height=32)
    assert {picture.size for picture in pictures} == {(48, 32)}
    for picture, time in zip(pictures, [9, 0, 10.4, 5, 5], strict=True):
        assert difference(picture, shown(time)) < 4


def test_a_preview_plays_in_browsers_on_the_same_clock(tmp_path):
    path = write_video(tmp_path / "a.ts", SCENES, size=(97, 65), pix_fmt="yuv444p", sound=True, start=600)
    write_preview(path, tmp_path / "100%d: preview.mp4")
    info = probe(tmp_path / "100%d: preview.mp4")
    assert info.browser_playable and info.has_audio and not probe(path).browser_playable
    reader, samples = read_video(tmp_path / "100%d: preview.mp4", sample_rate=16000)
    assert reader.edges() == pytest.approx(EDGES, abs=0.05)
    assert difference(samples[2].picture, shown(5.3)) < 5
    assert np.abs(np.fft.rfft(samples[2].sound[:16000])).argmax() == tone(1)


def test_find_videos(tmp_path):
    for name in ("b/z.MP4", "a.webm", "notes.txt", "._a.webm", ".cache/c.mp4", "folder.mp4/d.mkv"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    expected = [str(tmp_path / name) for name in ("a.webm", "b/z.MP4", "folder.mp4/d.mkv")]
    assert find_videos(["missing.mp4", tmp_path]) == ["missing.mp4", *expected]
