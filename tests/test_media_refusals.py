"""Broken, hostile and oversized input gets one line that names it and the cause."""

import re
import struct
import threading
from fractions import Fraction
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import av
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from videos import read_video, write_video

from densecap_hf.errors import VideoError
from densecap_hf.media import frames, limits, probe

KINDS = {
    "a.mp4": {"container_options": {"movflags": "+faststart"}, "sound": True},
    "fragmented.mp4": {"container_options": {"movflags": "frag_keyframe+empty_moov"}, "options": {"g": "10"}},
    "a.mkv": {"sound": True},
    "live.webm": {"container_options": {"live": "1"}},
    "a.ts": {},
    "a.avi": {},
    "a.flv": {},
    "a.gif": {"pix_fmt": "rgb8"},
}


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    folder = tmp_path_factory.mktemp("whole")
    return {name: write_video(folder / name, [(10, 0)], **options) for name, options in KINDS.items()}


def refusal(source, read=read_video):
    with pytest.raises(VideoError) as caught:
        read(source)
    name, cause = str(caught.value)[: len(str(source))], str(caught.value)[len(str(source)) :]
    assert name == str(source) and "\n" not in cause
    return cause


def packet_at(path, seconds):
    with av.open(path) as container:
        packet = list(container.demux(video=0))[seconds * 10]
        return packet.pos, packet.size


@pytest.mark.parametrize("name", KINDS)
@pytest.mark.parametrize("second", [4, 9])
def test_a_truncated_file_says_how_much_could_be_read(whole, tmp_path, name, second):
    position, size = packet_at(whole[name], second)
    (tmp_path / name).write_bytes(whole[name].read_bytes()[: position + size // 2])
    read = re.search(r"truncated or damaged: only the first ([\d.]+) s", refusal(tmp_path / name))
    assert float(read[1]) == pytest.approx(second, abs=0.5)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "live.webm", "a.ts", "a.avi"])
@pytest.mark.parametrize("filling", ["zeros", "noise"])
def test_a_hole_is_found_even_among_frames_that_are_skipped(whole, tmp_path, monkeypatch, name, filling):
    monkeypatch.setattr(frames, "_SMALL_RATE", 0)
    monkeypatch.setattr(frames, "_MIDDLING_RATE", 0)
    data, start, end = bytearray(whole[name].read_bytes()), *(packet_at(whole[name], at)[0] for at in (4, 5))
    data[start:end] = (
        bytes(end - start) if filling == "zeros" else np.random.default_rng(0).bytes(end - start)
    )
    (tmp_path / name).write_bytes(data)
    read = re.search(r"truncated or damaged: only the first ([\d.]+) s", refusal(tmp_path / name))
    assert float(read[1]) == pytest.approx(4, abs=0.5)


def test_damage_within_a_frame(whole, tmp_path):
    data, (position, size) = bytearray(whole["a.mp4"].read_bytes()), packet_at(whole["a.mp4"], 0)
    data[position + size - 300 : position + size] = bytes(300)
    (tmp_path / "a.mp4").write_bytes(data)
    assert "truncated or damaged" in refusal(tmp_path / "a.mp4")


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.avi"])
def test_data_appended_by_a_phone_or_a_tagger_is_no_damage(whole, tmp_path, name):
    (tmp_path / name).write_bytes(whole[name].read_bytes() + b"SEFT trailing notes" * 20)
    assert read_video(tmp_path / name)[0].duration == pytest.approx(10)


@settings(max_examples=60)
@given(st.sampled_from(list(KINDS)), st.integers(0, 1200), st.binary(min_size=1, max_size=6))
def test_a_changed_header_gives_a_video_or_a_video_error(whole, name, position, change):
    data, path = bytearray(whole[name].read_bytes()), whole[name].with_stem("changed")
    data[position : position + len(change)] = change
    path.write_bytes(data)
    try:
        reader, samples = read_video(path, sample_rate=16000)
        assert (np.diff(reader.edges()) > 0).all() and len(samples) == len(reader.edges()) - 1
        assert probe(path).width > 0
    except VideoError as error:
        assert str(error).startswith(str(path))


def write_song(path, cover):
    with av.open(path, "w") as output:
        sound = output.add_stream("mp3", 44100, layout="mono")
        if cover:
            art = output.add_stream("png", 1)
            art.codec_context.width, art.codec_context.height, art.codec_context.pix_fmt = 16, 16, "rgb24"
            art.disposition = av.stream.Disposition.attached_pic
            output.mux(art.encode(av.VideoFrame.from_ndarray(np.zeros((16, 16, 3), np.uint8))))
        frame = av.AudioFrame.from_ndarray(np.zeros((1, 44100), np.float32), "fltp", "mono")
        frame.sample_rate = 44100
        output.mux(sound.encode(frame) + sound.encode(None))


@pytest.mark.parametrize("read", [read_video, probe])
@pytest.mark.parametrize(
    ("name", "make", "cause"),
    [
        ("missing.mp4", lambda path: None, "no such file"),
        ("empty.mp4", lambda path: path.touch(), "empty"),
        ("folder.mp4", lambda path: path.mkdir(), "folder"),
        ("page.mp4", lambda path: path.write_text("<html>404 Not Found</html>"), "web page"),
        ("notes.txt", lambda path: path.write_text("Some notes.\n" * 500), "not a video"),
        ("noise.mp4", lambda path: path.write_bytes(np.random.default_rng(0).bytes(5000)), "not a video"),
        ("photo.jpg", lambda path: Image.new("RGB", (32, 32)).save(path), "still image"),
        ("song.mp3", lambda path: write_song(path, cover=False), "only audio"),
        ("cover.mp3", lambda path: write_song(path, cover=True), "cover art"),
        ("no_index.mp4", lambda path: path.write_bytes(write_video(path).read_bytes()[:2000]), "truncated"),
    ],
)
def test_what_is_no_video(tmp_path, capfd, read, name, make, cause):
    make(tmp_path / name)
    assert cause in refusal(tmp_path / name, read)
    assert capfd.readouterr().err == ""


def with_duration(source, target, seconds):
    data = source.read_bytes()
    position = data.index(b"\x44\x89\x88") + 3
    target.write_bytes(data[:position] + struct.pack(">d", seconds * 1000) + data[position + 8 :])
    return target


def test_a_tiny_file_that_claims_a_huge_duration(whole, tmp_path):
    assert "past the limit of 24 hours" in refusal(with_duration(whole["a.mkv"], tmp_path / "a.mkv", 1e7))
    assert "first 10.0 s of 36000.0 s" in refusal(with_duration(whole["a.mkv"], tmp_path / "a.mkv", 36000))
    sparse = write_video(tmp_path / "sparse.mkv", [(36000, 0)], fps=Fraction(1, 3600))
    assert "only 10 frames" in refusal(sparse)
    live = {"fps": Fraction(1, 3600), "container_options": {"live": "1"}}
    assert "limit of 24 hours" in refusal(write_video(tmp_path / "live.mkv", [(360000, 0)], **live))


def test_a_tiny_file_that_claims_a_huge_picture(whole, tmp_path):
    data = whole["a.gif"].read_bytes()
    (tmp_path / "a.gif").write_bytes(data[:6] + struct.pack("<HH", 16000, 16000) + data[10:])
    assert "past the limit" in refusal(tmp_path / "a.gif")


@pytest.mark.parametrize("name", ["a.mp4", "a.ts", "live.webm"])
def test_limits_on_pixels_and_frames(whole, monkeypatch, name):
    monkeypatch.setattr(limits, "MAX_FRAMES", 99)
    assert "limit of 99 frames" in refusal(whole[name])
    monkeypatch.setattr(limits, "MAX_PIXELS", 1000)
    assert "96x64 is past the limit" in refusal(whole[name])


@pytest.fixture
def server(whole, monkeypatch):
    """Serves a video on the loopback interface, well or badly as the path says."""
    data, requests, finished = whole["a.ts"].read_bytes(), [], threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            self.send_response({"/missing": 404, "/moved": 302}.get(self.path, 200))
            self.send_header("Location", "/video.ts")
            if self.path != "/unstated":
                self.send_header("Content-Length", str(len(data)))
            self.end_headers()
            if self.path == "/stalled":
                finished.wait()
            else:
                self.wfile.write(data[:1000] if self.path == "/dropped" else data)

        def log_message(self, *args):
            pass

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as served:
        served.url, served.requests = f"http://127.0.0.1:{served.server_port}", requests
        threading.Thread(target=served.serve_forever, args=(0.01,), daemon=True).start()
        yield served
        finished.set()
        served.shutdown()


@pytest.mark.parametrize("path", ["/video.ts?key=a%20b", "/moved", "/unstated", "/my vidéo.ts"])
def test_a_url_is_read_and_leaves_no_file(server, tmp_path, monkeypatch, path):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    assert read_video(server.url + path)[0].duration == pytest.approx(10)
    assert not list(tmp_path.iterdir())


def test_downloads_that_fail(server, monkeypatch):
    assert "404" in refusal(f"{server.url}/missing")
    assert "stopped after 1,000 of" in refusal(f"{server.url}/dropped")
    with monkeypatch.context() as patch:
        patch.setattr(limits, "MAX_SILENCE_SECONDS", 0.2)
        assert "timed out" in refusal(f"{server.url}/stalled")
    with monkeypatch.context() as patch:
        patch.setattr(limits, "MAX_DOWNLOAD_SECONDS", -1)
        assert "timed out" in refusal(f"{server.url}/video.ts")
    monkeypatch.setattr(limits, "MAX_DOWNLOAD_BYTES", 2000)
    for path in ("/video.ts", "/unstated"):
        assert "download limit" in refusal(server.url + path)


@pytest.mark.parametrize("suffix", [".mp4", ".m3u8"])
def test_playlists_and_scripts_open_nothing_else(whole, server, tmp_path, monkeypatch, suffix):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "target.ts").write_bytes(whole["a.ts"].read_bytes())
    playlist = "#EXTM3U\n#EXT-X-TARGETDURATION:10\n#EXTINF:10,\n{}\n#EXT-X-ENDLIST\n"
    for text in (playlist, "ffconcat version 1.0\nfile {}\n"):
        for target in ("target.ts", f"{server.url}/video.ts"):
            (tmp_path / f"list{suffix}").write_text(text.format(target))
            assert "playlist or script" in refusal(f"list{suffix}")
    assert "no such file" in refusal("concat:target.ts|target.ts")
    assert "no such file" in refusal("file:target.ts")
    assert server.requests == []
